// Where programs keep their plans: with static arrays, in a struct with them, or made at first use.
#include <fftw3.h>
#include <math.h>

static double signal[8], window[8];
static fftw_complex spectrum[5];
static fftw_plan there;
static struct { int calls; fftwf_plan plan; fftwf_complex values[4]; } single;

__attribute__((constructor)) static void set_up(void) {
  there = fftw_plan_dft_r2c_1d(8, signal, spectrum, FFTW_MEASURE);
  single.plan = fftwf_plan_dft_1d(4, single.values, single.values, FFTW_BACKWARD, FFTW_ESTIMATE);
  for (int i = 0; i < 8; i++) window[i] = 0.5 + 0.1 * i;
}

static double lazily(const double *x) {
  static double *work;
  static fftw_plan plan;
  if (!work) work = fftw_alloc_real(6);
  if (!plan) plan = fftw_plan_r2r_1d(6, work, work, FFTW_REDFT10, FFTW_ESTIMATE);
  for (int i = 0; i < 6; i++) work[i] = sin(x[i]);
  fftw_execute(plan);
  return work[1] * work[4];
}

void kernel(const double *x, double *y) {
  for (int i = 0; i < 8; i++) signal[i] = x[i] * x[i] * window[i];
  fftw_execute(there);
  y[0] = spectrum[1][0] * spectrum[2][1] * signal[3];

  // Planning with trials overwrites arrays that the reverse sweep reads.
  fftw_plan back = fftw_plan_dft_c2r_1d(8, spectrum, signal, FFTW_MEASURE);
  for (int k = 0; k < 5; k++) spectrum[k][0] = x[k], spectrum[k][1] = x[k + 3] * x[0];
  fftw_execute(back);
  fftw_destroy_plan(back);
  y[1] = signal[1] * signal[6];

  y[2] = lazily(x);

  for (int k = 0; k < 4; k++) single.values[k][0] = x[k] * x[k + 4], single.values[k][1] = x[k];
  fftwf_execute(single.plan);
  y[3] = 1e-3 * single.values[1][0] * single.values[3][1];
}
