// The inner gradient hands a stencil's adjoints on from iteration to iteration. What is left after
// the last must reach the end of the array, however short the loop is.
#include "../expect.h"

extern int enzyme_const, enzyme_dup;
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);

enum { N = 23 };

static double sum(int n, const double *x) {
  double total = 0;
  for (int i = 1; i + 1 < n; i++) total += x[i - 1] * x[i] * x[i + 1];
  return total;
}

static void gradient(int n, const double *x, double *g) {
  __enzyme_autodiff(sum, enzyme_const, n, enzyme_dup, x, g);
}

int main(void) {
  for (volatile int n = 2; n <= N; n += n < 5 ? 1 : 9) {
    double x[N], v[N], seed[N], g[N] = {0}, forward[N] = {0}, reverse[N] = {0}, want[N] = {0};
    for (int i = 0; i < N; i++) x[i] = 1 + 0.1 * i * i, v[i] = seed[i] = 2 - 0.3 * i;
    for (int i = 1; i + 1 < n; i++)
      for (int k = 0; k < 3; k++) {
        int one = i - 1 + (k + 1) % 3, other = i - 1 + (k + 2) % 3;
        want[i - 1 + k] += x[one] * v[other] + v[one] * x[other];
      }
    __enzyme_fwddiff(gradient, enzyme_const, n, enzyme_dup, x, v, enzyme_dup, g, forward);
    __enzyme_autodiff(gradient, enzyme_const, n, enzyme_dup, x, reverse, enzyme_dup, g, seed);
    for (int i = 0; i < N; i++) EXPECT(forward[i], want[i]), EXPECT(reverse[i], want[i]);
  }
}
