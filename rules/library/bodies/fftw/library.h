// The functions of the user's FFTW, and the kinds of transform.
#include "../lock.h"
#include "../prelude.h"

#define PASTE(a, b, c, d) a##b##c##d
#define JOINED(a, b, c, d) PASTE(a, b, c, d)
#define QUOTE(a) #a
#define QUOTED(a) QUOTE(a)
#define FFTW(name) JOINED(, PREFIX, _, name)
#define SUBSTITUTE(name) JOINED(gradalog_, PREFIX, _, name)
#define DEFINE(name, ...) \
  __VA_ARGS__ __asm__("gradalog." QUOTED(PREFIX) "." name) __attribute__((nothrow)); __VA_ARGS__

void stop_if(_Bool condition, const char *message) __asm__("gradalog.stop_if")
    __attribute__((nothrow));
void *allocate_buffer(size_t) __asm__("gradalog.buffer.allocate") __attribute__((nothrow, malloc));
void free_buffer(void *) __asm__("gradalog.buffer.free") __attribute__((nothrow));

typedef struct Plan Plan;
extern const char FFTW(version)[];
Plan *FFTW(plan_dft)(int rank, const int *, Real *, Real *, int sign, unsigned flags);
Plan *FFTW(plan_dft_r2c)(int rank, const int *, Real *, Real *, unsigned flags);
Plan *FFTW(plan_dft_c2r)(int rank, const int *, Real *, Real *, unsigned flags);
Plan *FFTW(plan_r2r_1d)(int, Real *, Real *, int kind, unsigned flags);
void FFTW(execute_dft)(const Plan *, Real *, Real *);
void FFTW(execute_r2r)(const Plan *, Real *, Real *);
void FFTW(execute_dft_r2c)(const Plan *, Real *, Real *);
void FFTW(execute_dft_c2r)(const Plan *, Real *, Real *);
void FFTW(destroy_plan)(Plan *), *FFTW(malloc)(size_t);

enum { ESTIMATE = 64 };

// FFTW's own numbers for the real-to-real transforms, and then ours for the others.
enum {
  R2HC, HC2R, DHT, REDFT00, REDFT01, REDFT10, REDFT11, RODFT00, RODFT01, RODFT10, RODFT11,
  FORWARD, BACKWARD, R2C, C2R,
};

// A transform of `planes` by `rows` by `n` numbers. Between real and complex numbers in place,
// the real rows are padded to the length of the complex ones. Primitives take it in parts.
typedef struct { long kind, planes, rows, n, is_padded; } Transform;
#define TAKES_TRANSFORM long kind, long planes, long rows, long n, long is_padded
#define TAKEN ((Transform){kind, planes, rows, n, is_padded})
#define MEMBERS(t) (t).kind, (t).planes, (t).rows, (t).n, (t).is_padded

static long row_length(Transform t, int is_output) {
  if (t.kind < R2C) return t.kind < FORWARD ? t.n : 2 * t.n;
  return t.is_padded || is_output == (t.kind == R2C) ? t.n / 2 * 2 + 2 : t.n;
}
static long inputs_of(Transform t) { return t.planes * t.rows * row_length(t, 0); }
static long outputs_of(Transform t) { return t.planes * t.rows * row_length(t, 1); }

// The planner is not thread-safe, so derivatives take turns at it.
char planner __asm__("gradalog_" QUOTED(PREFIX) "_planner") = 0;

static Plan *make_plan(Transform t, Real *in, Real *out, unsigned flags) {
  int sizes[] = {t.planes, t.rows, t.n}, skipped = t.planes != 1 ? 0 : t.rows != 1 ? 1 : 2;
  if (t.kind == R2C) return FFTW(plan_dft_r2c)(3 - skipped, sizes + skipped, in, out, flags);
  if (t.kind == C2R) return FFTW(plan_dft_c2r)(3 - skipped, sizes + skipped, in, out, flags);
  if (t.kind < FORWARD) return FFTW(plan_r2r_1d)(t.n, in, out, t.kind, flags);
  return FFTW(plan_dft)(3 - skipped, sizes + skipped, in, out, t.kind == FORWARD ? -1 : 1, flags);
}

static void run_plan(const Plan *plan, long kind, Real *in, Real *out) {
  if (kind == R2C) FFTW(execute_dft_r2c)(plan, in, out);
  else if (kind == C2R) FFTW(execute_dft_c2r)(plan, in, out);
  else if (kind < FORWARD) FFTW(execute_r2r)(plan, in, out);
  else FFTW(execute_dft)(plan, in, out);
}
