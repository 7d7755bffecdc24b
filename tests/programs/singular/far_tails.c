// Where an intermediate overflows or underflows and the function is finite, each mode gives the limit.
#include <complex.h>

#include "../expect.h"

void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_width;

enum { N = 14 };

// All are flat where x is far below zero, but for the last two.
#define TAILS(real, f)                                                                    \
  static void tails##f(const real *x, real *y) {                                          \
    y[0] = 1 / (1 + exp##f(-x[0]));                                                       \
    y[1] = 1 - 2 / (1 + exp##f(-2 * x[1]));                                               \
    y[2] = 1 / cosh##f(x[2]);                                                             \
    y[3] = exp##f(-exp##f(-x[3]));                                                        \
    y[4] = x[4] / (1 + exp##f(-x[4]));                                                    \
    y[5] = fmin##f(exp##f(-x[5]), 3);                                                     \
    y[6] = atan##f(exp##f(-x[6])) + atan2##f(1, exp##f(-x[6]));                           \
    y[7] = tanh##f(log1p##f(exp##f(-x[7])));                                              \
    y[8] = pow##f(1 + exp##f(-x[8]), -1.5f) + erf##f(sinh##f(x[8]));                      \
    y[9] = cbrt##f(fmax##f(x[9], 0));                                                     \
    y[10] = exp##f(-x[10] * x[10]);                                                       \
    y[11] = creal##f(1 / (1 + cexp##f(-x[11] + I)));                                      \
    y[12] = log##f(1 / (1 + exp##f(-x[12])));                                             \
    y[13] = log##f(1 + exp##f(-x[13]));                                                   \
  }                                                                                       \
  static void gradient##f(const real *x, real *dx) {                                      \
    real y[N], dy[N];                                                                     \
    for (int i = 0; i < N; i++) dx[i] = 0, dy[i] = 1;                                     \
    __enzyme_autodiff(tails##f, x, dx, y, dy);                                            \
  }                                                                                       \
  static void tangent##f(const real *x, real *dy) {                                       \
    real y[N], dx[N];                                                                     \
    for (int i = 0; i < N; i++) dx[i] = 1;                                                \
    __enzyme_fwddiff(tails##f, x, dx, y, dy);                                             \
  }                                                                                       \
  static void check##f(real far, real finite) {                                           \
    real x[N], y[N], ones[N], seeds[N], got[7][N] = {0}, zeros[N] = {0};                  \
    for (int i = 0; i < N; i++) x[i] = i < 12 ? far : finite, ones[i] = seeds[i] = 1;     \
    gradient##f(x, got[0]);                                                               \
    __enzyme_fwddiff(tails##f, x, ones, y, got[1]);                                       \
    __enzyme_fwddiff(tails##f, enzyme_width, 2, x, zeros, ones, y, got[5], got[2]);       \
    __enzyme_fwddiff(gradient##f, x, ones, y, got[3]);                                    \
    __enzyme_autodiff(gradient##f, x, got[4], y, seeds);                                  \
    __enzyme_fwddiff(tangent##f, x, ones, y, got[6]);                                     \
    for (int mode = 0; mode < 7; mode++)                                                  \
      for (int i = 0; i < N; i++) {                                                       \
        double want = mode > 2 || i < 12 ? 0 : i == 12 ? 1 : -1;                          \
        if (fabs(got[mode][i] - want) < 1e-5) continue;                                   \
        printf(#real " %d at %g, mode %d: %g, want %g\n", i, x[i], mode, got[mode][i], want); \
        failures++;                                                                       \
      }                                                                                   \
  }

static int failures;
TAILS(double, )
TAILS(float, f)

// In a loop, forward mode first runs without guards.
static void total(const double *x, double *y) {
  *y = 0;
  for (int i = 0; i < 100; i++) *y += 1 / (1 + exp(-i * *x)) + fmin(exp(-i * *x), 0.5);
}

int main(void) {
  // The steps are short enough to find where a tangent overflows and its value does not.
  for (double x = 30; x < 800 && !failures; x += 0.25) {
    check(-x, -fmin(x, 700));
    checkf(-x, -fmin(x, 85));
  }
  double x = -40, dx = 1, y, dy;
  __enzyme_fwddiff(total, &x, &dx, &y, &dy);
  EXPECT(dy, 0);
  return failures != 0;
}
