// Each kind of FFTW's transforms, of odd and even lengths, in place or not, with plans that are made
// inside the function, in a struct outside it, and for other arrays.
#include <fftw3.h>
#include <math.h>

enum { KINDS = 15, ROOM = 16 };

static fftw_plan plan_of(int kind, int n, double *in, double *out, unsigned flags) {
  fftw_complex *z = (fftw_complex *)in, *w = (fftw_complex *)out;
  if (kind < 11) return fftw_plan_r2r_1d(n, in, out, kind, flags);
  if (kind < 13) return fftw_plan_dft_1d(n, z, w, kind == 11 ? FFTW_FORWARD : FFTW_BACKWARD, flags);
  return kind == 13 ? fftw_plan_dft_r2c_1d(n, in, w, flags) : fftw_plan_dft_c2r_1d(n, z, out, flags);
}

static int length_of(int kind, int round) { return round == 2 && kind != FFTW_REDFT00 ? 1 : 2 + 3 * round - round / 3 * 5; }
static int outputs_of(int kind, int n) { return kind == 13 ? n / 2 * 2 + 2 : kind == 11 || kind == 12 ? 2 * n : n; }

static struct { double *in, *out; fftw_plan plans[KINDS][4]; } made;

__attribute__((constructor)) static void set_up(void) {
  made.in = fftw_alloc_real(ROOM), made.out = fftw_alloc_real(ROOM);
  for (int kind = 0; kind < KINDS; kind++)
    for (int round = 0; round < 4; round++)
      made.plans[kind][round] = plan_of(kind, length_of(kind, round), made.in, round % 2 ? made.in : made.out,
                                        FFTW_ESTIMATE | (kind % 2 ? FFTW_UNALIGNED : 0));
}

static void fill(double *in, const double *x, int kind) {
  for (int i = 0; i < ROOM; i++) in[i] = x[(i + kind) % 8] * x[i / 2];
}

static double score(const double *out, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += sin(0.1 * out[i] + i);
  return sum;
}

void kernel(const double *x, double *y) {
  double *in = fftw_malloc(ROOM * sizeof *in), *out = fftw_alloc_real(ROOM);
  y[0] = y[1] = y[2] = y[3] = 0;
  for (int kind = 0; kind < KINDS; kind++)
    for (int round = 0; round < 4; round++) {
      int n = length_of(kind, round), count = outputs_of(kind, n);
      double *to = round % 2 ? in : out;
      fftw_plan plan = plan_of(kind, n, in, to, kind == 14 ? FFTW_MEASURE : FFTW_ESTIMATE);
      fill(in, x, kind);
      fftw_execute(plan);
      fftw_destroy_plan(plan);
      y[0] += score(to, count);

      fill(made.in, x, kind + 1);
      fftw_execute(made.plans[kind][round]);
      y[1] += score(round % 2 ? made.in : made.out, count);

      if (kind > 10) continue;
      fill(in, x, kind + 2);
      fftw_execute_r2r(made.plans[kind][round], in, to);
      y[2] += score(to, count);
    }
  fftw_free(in), fftw_free(out);
}
