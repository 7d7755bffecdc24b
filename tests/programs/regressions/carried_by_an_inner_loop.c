// modes: reverse
// An inner loop that leaves in its middle carries v from one outer step to the next, and two
// variables change places where only one is used.
#include <math.h>
int steps = 5;
void kernel(const double *x, double *y) {
  double v = x[0], sum = 0;
  for (int i = 0; i < steps; i++)
    for (int k = 0;; k++) {
      sum += sin(v * x[1]) * cos(v + x[2]) + exp(-v * v * x[3]) / (x[4] + v * v) +
             tanh(v * x[5] + k) * atan(v - x[6]);
      if (k >= i) break;
      v = 0.9 * v + 0.1 * x[7];
    }
  double a = x[0], b = x[1], product = 1;
  for (int i = 0; i < steps; i++) {
    product *= sin(a + i);
    double old = a;
    a = b, b = old;
  }
  y[0] = y[1] = sum, y[2] = y[3] = product;
}
