// A time loop on a solver that owns its plans, which is made inside the function or given to it.
#include <fftw3.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <vector>

struct Solver {
  std::vector<double> u = std::vector<double>(16);
  std::vector<std::complex<double>> modes = std::vector<std::complex<double>>(9);
  fftw_plan there = fftw_plan_dft_r2c_1d(16, u.data(), (fftw_complex *)modes.data(), FFTW_ESTIMATE);
  fftw_plan back = fftw_plan_dft_c2r_1d(16, (fftw_complex *)modes.data(), u.data(), FFTW_ESTIMATE);
  ~Solver() { fftw_destroy_plan(there), fftw_destroy_plan(back); }
};

static double given(Solver *solver, double rate, int steps) {
  for (int i = 0; i < 16; i++) solver->u[i] = std::sin(i * rate);
  for (int step = 0; step < steps; step++) {
    fftw_execute(solver->there);
    for (int k = 0; k < 9; k++) solver->modes[k] *= std::exp(-1e-3 * rate * k * k) / 16;
    fftw_execute(solver->back);
    for (int i = 0; i < 16; i++) solver->u[i] += 0.01 * std::cos(solver->u[i]);
  }
  return solver->u[3] * solver->u[7];
}

static double owned(double rate, int steps) {
  Solver solver;
  return given(&solver, rate, steps);
}

extern int enzyme_const, enzyme_dup;
double __enzyme_autodiff(void *, ...);

int main(int count, char **) {
  Solver solver, shadow;
  fftw_plan own = shadow.there;
  if (count > 1) shadow.there = count > 2 ? nullptr : solver.there;
  int steps = 99 + count;
  std::printf("%.12g\n", (owned(0.4 + 1e-6, steps) - owned(0.4 - 1e-6, steps)) / 2e-6);
  std::printf("%.12g\n", __enzyme_autodiff((void *)owned, 0.4, steps));
  std::printf("%.12g\n", __enzyme_autodiff((void *)given, enzyme_const, &solver, 0.4, steps));
  std::printf("%.12g\n", __enzyme_autodiff((void *)given, enzyme_dup, &solver, &shadow, 0.4, steps));
  shadow.there = own;
}
