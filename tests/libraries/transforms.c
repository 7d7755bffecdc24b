// Each kind of FFTW's transforms, of odd and even lengths, in place or not, with plans that are
// made inside the function, in a struct outside it, and for other arrays.
#include <fftw3.h>
#include <math.h>

enum { KINDS = 19, ROOM = 64 };

// FFTW's eleven real-to-real kinds, then four kinds in one dimension, and the same in several.
static fftw_plan plan_of(int kind, int n, double *in, double *out, unsigned flags) {
  fftw_complex *z = (fftw_complex *)in, *w = (fftw_complex *)out;
  switch (kind) {
  case 11: return fftw_plan_dft_1d(n, z, w, FFTW_FORWARD, flags);
  case 12: return fftw_plan_dft_1d(n, z, w, FFTW_BACKWARD, flags);
  case 13: return fftw_plan_dft_r2c_1d(n, in, w, flags);
  case 14: return fftw_plan_dft_c2r_1d(n, z, out, flags);
  case 15: return fftw_plan_dft_2d(3, n, z, w, FFTW_FORWARD, flags);
  case 16: return fftw_plan_dft_3d(2, n, 3, z, w, FFTW_BACKWARD, flags);
  case 17: return fftw_plan_dft_r2c(2, (int[]){3, n}, in, w, flags);
  case 18: return fftw_plan_dft_c2r_3d(2, 3, n, z, out, flags);
  default: return fftw_plan_r2r_1d(n, in, out, kind, flags);
  }
}

// The odd rounds are in place.
static int length_of(int kind, int round) {
  return (int[]){5, 4, kind == FFTW_REDFT00 || kind % 2 ? 2 : 1, 3}[round];
}

static struct { double *in, *out; fftw_plan plans[KINDS][4]; } made;

__attribute__((constructor)) static void set_up(void) {
  made.in = fftw_alloc_real(ROOM), made.out = fftw_alloc_real(ROOM);
  for (int kind = 0; kind < KINDS; kind++)
    for (int round = 0; round < 4; round++)
      made.plans[kind][round] =
          plan_of(kind, length_of(kind, round), made.in, round % 2 ? made.in : made.out,
                                        FFTW_ESTIMATE | (kind % 2 ? FFTW_UNALIGNED : 0));
}

static void fill(double *in, const double *x, int kind) {
  for (int i = 0; i < ROOM; i++) in[i] = x[(i + kind) % 8] * x[i / 3 % 8];
}

static double score(const double *out, int kind, int round) {
  int n = length_of(kind, round), half = n / 2 * 2 + 2, step = kind == 18 && round % 2 ? half : n;
  int length = kind == 13 || kind == 17 ? half : kind < 11 || kind == 14 || kind == 18 ? n : 2 * n;
  int rows = kind < 15 ? 1 : kind % 2 ? 3 : 6;
  double sum = 0;
  for (int i = 0; i < rows * length; i++)
    sum += sin(0.02 * out[kind == 18 ? i / n * step + i % n : i] + i);
  return sum;
}

void kernel(const double *x, double *y) {
  double *in = fftw_malloc(ROOM * sizeof *in), *out = fftw_alloc_real(ROOM);
  y[0] = y[1] = y[2] = y[3] = 0;
  for (int kind = 0; kind < KINDS; kind++)
    for (int round = 0; round < 4; round++) {
      int n = length_of(kind, round);
      double *to = round % 2 ? in : out;
      fftw_plan plan = plan_of(kind, n, in, to,
                               kind == 14 || kind == 18 ? FFTW_MEASURE : FFTW_ESTIMATE);
      fill(in, x, kind);
      fftw_execute(plan);
      fftw_destroy_plan(plan);
      y[0] += score(to, kind, round);

      fill(made.in, x, kind + 1);
      fftw_execute(made.plans[kind][round]);
      y[1] += score(round % 2 ? made.in : made.out, kind, round);

      if (kind > 10) continue;
      fill(in, x, kind + 2);
      fftw_execute_r2r(made.plans[kind][round], in, to);
      y[2] += score(to, kind, round);
    }
  fftw_free(in), fftw_free(out);
}
