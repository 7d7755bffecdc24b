/* Holds the reverse mode of `double model(double *x, double *scratch)` to its forward mode, and the
 * memory that it leaves to what a plain call leaves. Both arrays have N elements. */
#include <string.h>

#include "../expect.h"

double __enzyme_fwddiff(void *, ...);
void __enzyme_autodiff(void *, ...);

static void start(double *x, double *scratch) {
  for (int i = 0; i < N; i++) x[i] = 0.6 + 0.4 * sin(1.3 * i * i), scratch[i] = 0.1 * (i % 7);
}

static void compare(int overlap) {
  static double x[N + 1], scratch[N], dx[N + 1], d_scratch[N], left[N], slope;
  double *other = overlap ? x + 1 : scratch, *d_other = overlap ? dx + 1 : d_scratch;
  start(x, scratch), x[N] = 0;
  model(x, other);
  memcpy(left, x, sizeof left);

  start(x, scratch), x[N] = 0;
  memset(dx, 0, sizeof dx), memset(d_scratch, 0, sizeof d_scratch);
  __enzyme_autodiff((void *)model, x, dx, other, d_other);
  slope = 0;
  for (int i = 0; i < N; i++) {
    EXPECT(x[i], left[i]);
    slope += dx[i] * cos(i);
  }

  start(x, scratch), x[N] = dx[N] = 0;
  for (int i = 0; i < N; i++) dx[i] = cos(i), d_scratch[i] = 0;
  double want = __enzyme_fwddiff((void *)model, x, dx, other, d_other);
  if (!(fabs(want) > 1e-6)) exit(2);
  EXPECT_WITHIN(slope, want, 1e-9);
}
