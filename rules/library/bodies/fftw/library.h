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

void stop_if(_Bool condition, const char *message) __asm__("gradalog.stop_if") __attribute__((nothrow));
void *allocate_buffer(size_t) __asm__("gradalog.buffer.allocate") __attribute__((nothrow, malloc));
void free_buffer(void *) __asm__("gradalog.buffer.free") __attribute__((nothrow));

typedef struct Plan Plan;
extern const char FFTW(version)[];
Plan *FFTW(plan_dft_1d)(int, Real *, Real *, int sign, unsigned flags);
Plan *FFTW(plan_dft_r2c_1d)(int, Real *, Real *, unsigned flags);
Plan *FFTW(plan_dft_c2r_1d)(int, Real *, Real *, unsigned flags);
Plan *FFTW(plan_r2r_1d)(int, Real *, Real *, int kind, unsigned flags);
void FFTW(execute_dft)(const Plan *, Real *, Real *), FFTW(execute_r2r)(const Plan *, Real *, Real *);
void FFTW(execute_dft_r2c)(const Plan *, Real *, Real *);
void FFTW(execute_dft_c2r)(const Plan *, Real *, Real *);
void FFTW(destroy_plan)(Plan *), *FFTW(malloc)(size_t);

enum { ESTIMATE = 64 };

// FFTW's own numbers for the real-to-real transforms, and then ours for the others.
enum {
  R2HC, HC2R, DHT, REDFT00, REDFT01, REDFT10, REDFT11, RODFT00, RODFT01, RODFT10, RODFT11,
  FORWARD, BACKWARD, R2C, C2R,
};

static long inputs_of(long kind, long n) {
  return kind == FORWARD || kind == BACKWARD ? 2 * n : kind == C2R ? n / 2 * 2 + 2 : n;
}
static long outputs_of(long kind, long n) { return inputs_of(kind == R2C ? C2R : kind == C2R ? R2C : kind, n); }

// The planner is not thread-safe, so derivatives take turns at it.
char planner __asm__("gradalog_" QUOTED(PREFIX) "_planner") = 0;

static Plan *make_plan(long kind, long n, Real *in, Real *out, unsigned flags) {
  if (kind == R2C) return FFTW(plan_dft_r2c_1d)(n, in, out, flags);
  if (kind == C2R) return FFTW(plan_dft_c2r_1d)(n, in, out, flags);
  if (kind < FORWARD) return FFTW(plan_r2r_1d)(n, in, out, kind, flags);
  return FFTW(plan_dft_1d)(n, in, out, kind == FORWARD ? -1 : 1, flags);
}

static void run_plan(const Plan *plan, long kind, Real *in, Real *out) {
  if (kind == R2C) FFTW(execute_dft_r2c)(plan, in, out);
  else if (kind == C2R) FFTW(execute_dft_c2r)(plan, in, out);
  else if (kind < FORWARD) FFTW(execute_r2r)(plan, in, out);
  else FFTW(execute_dft)(plan, in, out);
}
