#include <math.h>
#include <stdio.h>

double __enzyme_autodiff(void *, ...);
double history[50];

static double faulty(double p) {
  double x = 0, y = 0, low = 0, high = 9;
  while (fabs(x - p) > 1e-9) {  // fixed point of faulty
    x = (x + p) / 2;
    puts("step");
  }
  for (int step = 0; step < 50; step++) {  // fixed point of faulty
    history[step] = y = (y + p) / 2;
  }
  while (high - low > 1e-9) {  // fixed point of faulty
    if ((low + high) * (low + high) > p) high = (low + high) / 2;
    else low = (low + high) / 2;
  }
  static double root = 1;
  if (fabs(root * root - p) > 1e-9)
    do root = (root + p / root) / 2;  // fixed point of faulty
    while (fabs(root * root - p) > 1e-9);
  return x + y + low + root;
}

double guess = 2, guesses[4], tolerance = 1e-12;
int count = 4;

static double misfit(const double *x, double p) {
  double r[4], cblas_dnrm2(int, const double *, int);
  for (int i = 0; i < count; i++) r[i] = cos(p * x[i]) - x[i];
  return cblas_dnrm2(count, r, 1);
}

static double skipping(double p) {
  double x = guess, z[4];
  if (fabs(x * x - p) > 1e-12)
    for (int step = 0; step < 50; step++) x = (x + p / x) / 2;  // fixed point of skipping
  __builtin_memcpy(z, guesses, sizeof z);
  if (misfit(z, p) < tolerance) return x * z[0];
  do {  // fixed point of skipping
    for (int i = 0; i < count; i++) z[i] = cos(p * z[i]);
  } while (misfit(z, p) >= tolerance);
  return x * z[0];
}

int main(void) { return __enzyme_autodiff(faulty, 2.0) > __enzyme_autodiff(skipping, 0.5); }
