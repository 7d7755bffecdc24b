// Tangents that must leave errno alone are in a loop that takes several iterations at once.
// modes: vector_forward
#include <errno.h>
#include <math.h>

void kernel(const double *x, double *y) {
  int n = 37 + (x[0] > 1);
  double t[40], w[40];
  for (int i = 0; i <= n; i++) w[i] = x[i % 8];
  errno = 0;
  for (int i = 0; i < n; i++) t[i] = w[i] * w[i + 1] + w[i];
  for (int i = 0; i < 4; i++) y[i] = log(t[n - 1 - 9 * i]) + (errno == EDOM);
}
