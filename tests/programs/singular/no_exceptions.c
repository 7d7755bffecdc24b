// A derivative that is finite raises no exception where its function raises none.
#define _GNU_SOURCE
#include <complex.h>
#include <fenv.h>

#include "../expect.h"

void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_width, enzyme_const;

enum { N = 22, FINITE = 13, SERIOUS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

// The functions from FINITE on have no finite slope at these points, and get a zero seed.
double point[N] = {0, 0, 0, 0, 0, 3, 1e200, 1e200, 0, 0, 0, 0, 2, 0, 1, -1, 1, 0, 0, 3, 0, 1};
double slopes[N] = {0, 0, 0, 0, 0, 0.92278433509846714, 0, 0, 1, 0, 0, 0, 0};
volatile double zero = 0, half = 0.5, minus_two = -2, infinite = INFINITY;

static void many(const double *x, double *y) {
  int exponent;
  y[0] = sqrt(x[0]);
  y[1] = hypot(x[1], x[1]);
  y[2] = pow(x[2], zero);
  y[3] = cabs(x[3] * I);
  double length = sqrt(x[4] * x[4] + zero);
  y[4] = length > 0 ? x[4] / length : length;
  y[5] = lgamma(x[5]);
  y[6] = atan(x[6]);
  y[7] = erf(x[7]);
  y[8] = frexp(x[8], &exponent);
  y[9] = creal(csqrt(x[9] * I) + cpow(1 + x[9] * x[9] * I, half));
  y[10] = pow(x[10], 2 + x[10]);
  y[11] = exp(-(1 + x[11]) * infinite);
  y[12] = pow(zero, x[12]);
  y[13] = cbrt(x[13]);
  y[14] = asin(x[14]);
  y[15] = acos(x[15]);
  y[16] = acosh(x[16]);
  y[17] = pow(x[17], half);
  y[18] = atan2(x[18], zero);
  y[19] = pow(minus_two, x[19]);
  y[20] = carg(x[20] * I);
  y[21] = creal(cacos(x[21]));
}

static void gradient(const double *x, double *dx) {
  double y[N], dy[N];
  for (int i = 0; i < N; i++) dx[i] = 0, dy[i] = i < FINITE;
  __enzyme_autodiff(many, x, dx, y, dy);
}

// The loop makes forward mode first run without guards.
static void roots(const double *x, double *y, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += cbrt(x[i]) + (x[i] != 0 ? 0.5 * x[i] / x[i] : 0);
  *y = sum;
}

static void check(void) {
  double y[N], seeds[N], none[N] = {0}, got[4][N];
  for (int i = 0; i < N; i++) seeds[i] = i < FINITE;
  gradient(point, got[0]);
  __enzyme_fwddiff(many, point, seeds, y, got[1]);
  __enzyme_fwddiff(many, enzyme_width, 2, point, seeds, none, y, got[2], got[3]);
  for (int i = 0; i < N; i++) {
    for (int mode = 0; mode < 3; mode++) EXPECT(got[mode][i], slopes[i]);
    EXPECT(got[3][i], 0);
  }
  static double x[100] = {8}, dx[100] = {12};
  __enzyme_fwddiff(roots, x, dx, y, got[0], enzyme_const, 100 + (int)zero);
  EXPECT(got[0][0], 1);
}

int main(void) {
  double y[N];
  many(point, y);
  EXPECT(fetestexcept(SERIOUS), 0);
  check();
  EXPECT(fetestexcept(SERIOUS), 0);
  feenableexcept(SERIOUS);
  check();
}
