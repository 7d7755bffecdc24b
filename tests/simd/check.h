/* Compares the derivatives of `kernel` with finite differences, and its values bit for bit.
 * `kernel` writes outputs one after the other, and returns how many. */
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 16, MOST = 600 };
static int kernel(const double *x, double *y);

#ifdef __cplusplus
extern "C" {
#endif
extern int enzyme_dup, enzyme_const, enzyme_width;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
#ifdef __cplusplus
}
#endif

static const double point[N] = {0.713, 1.291, 0.437, 1.567, 0.919, 1.103, 0.571, 1.423,
                                1.831, 0.383, 1.217, 0.659, 1.361, 0.823, 1.687, 0.279};
static int failures;

static void expect(const char *what, int output, int input, double got, double want) {
  if (fabs(got - want) <= TOLERANCE * fmax(1, fabs(want))) return;
  if (failures++ < 20) printf("%s of %d in %d is %.12g, want %.12g\n", what, output, input, got, want);
}

static void expect_same(const double *got, const double *want, int count) {
  for (int i = 0; i < count; i++) {
#ifdef VALUES_WITHIN /* where a substitute computes them */
    int is_same = fabs(got[i] - want[i]) <= VALUES_WITHIN * fabs(want[i]);
#else
    int is_same = !memcmp(got + i, want + i, sizeof *got);
#endif
    if (!is_same && failures++ < 20) printf("value %d is %a, want %a\n", i, got[i], want[i]);
  }
}

static void run(const double *x, double *y) { kernel(x, y); }

static void differences(void (*f)(const double *, double *), int input, int count, double *slopes) {
  static const double offsets[4] = {-2, -1, 1, 2}, weights[4] = {1, -8, 8, -1};
  memset(slopes, 0, count * sizeof *slopes);
  for (int k = 0; k < 4; k++) {
    double x[N], y[MOST];
    memcpy(x, point, sizeof x);
    x[input] += offsets[k] * STEP;
    f(x, y);
    for (int i = 0; i < count; i++) slopes[i] += weights[k] * y[i] / (12 * STEP);
  }
}

#ifdef SECOND
static void gradient(const double *x, double *dx) {
  double y[MOST], dy[MOST];
  for (int i = 0; i < MOST; i++) dy[i] = 0.1 + 0.01 * (i % 7);
  memset(dx, 0, N * sizeof *dx);
  __enzyme_autodiff((void *)run, enzyme_dup, x, dx, enzyme_dup, y, dy);
}
#endif

static int check(void) {
  static double want[MOST], y[MOST], slopes[N][MOST];
  // Through a volatile, or the compiler would work the values out with roundings of its own.
  double x[N];
  for (int j = 0; j < N; j++) x[j] = ((const volatile double *)point)[j];
  int count = kernel(x, want);
  for (int j = 0; j < N; j++) differences(run, j, count, slopes[j]);
#ifdef FORWARD
  for (int j = 0; j < N; j += 2) {
    double dx[2][N] = {{0}}, dy[2][MOST];
    dx[0][j] = dx[1][j + 1] = 1;
    __enzyme_fwddiff((void *)run, enzyme_width, 2, enzyme_dup, x, dx[0], dx[1], enzyme_dup, y,
                     dy[0], dy[1]);
    expect_same(y, want, count);
    for (int i = 0; i < 2 * count; i++)
      expect("tangent", i / 2, j + i % 2, dy[i % 2][i / 2], slopes[j + i % 2][i / 2]);
  }
#endif
#ifdef REVERSE
  for (int i = 0; i < count; i++) {
    double dx[N] = {0}, dy[MOST] = {0};
    dy[i] = 1024;
    __enzyme_autodiff((void *)run, enzyme_dup, x, dx, enzyme_dup, y, dy);
    expect_same(y, want, i ? 0 : count);
    for (int j = 0; j < N; j++) expect("adjoint", i, j, dx[j] / 1024, slopes[j][i]);
  }
#endif
#ifdef SECOND
  for (int j = 0; j < N; j++) {
    double dx[N] = {0}, g[N], column[N], wanted[N];
    dx[j] = 1;
    __enzyme_fwddiff((void *)gradient, enzyme_dup, x, dx, enzyme_dup, g, column);
    differences(gradient, j, N, wanted);
    for (int i = 0; i < N; i++) expect("curvature", i, j, column[i], wanted[i]);
  }
#endif
  printf("%d outputs, %d wrong\n", count, failures);
  return failures != 0;
}
