// Forward mode first runs without its own guards and without those of the gradient inside. Where a
// zero meets an infinite slope, it must take back all that it added to the caller's arrays.
#include "../expect.h"

extern int enzyme_const, enzyme_dup;
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);

enum { N = 21, SIZE = 3 * N };

// Every third element counts, and each row reaches further than the one before.
static double sum(int n, const double *x, const double *weights) {
  double total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) total += weights[j] * pow(x[3 * j], weights[n]);
  return total;
}

static void gradient(int n, const double *x, const double *weights, double *g) {
  __enzyme_autodiff(sum, enzyme_const, n, enzyme_dup, x, g, enzyme_const, weights);
}

static volatile int hidden = N;

static void check(double at_five, double weight_of_five) {
  double x[SIZE], v[SIZE], g[SIZE], hv[SIZE], weights[N + 1];
  for (int i = 0; i < SIZE; i++) x[i] = 1 + 0.1 * i, v[i] = 2 - 0.01 * i, g[i] = i, hv[i] = -i;
  for (int j = 0; j < N; j++) weights[j] = 1 + j;
  weights[N] = 0.5, x[15] = at_five, weights[5] = weight_of_five;
  __enzyme_fwddiff(gradient, enzyme_const, hidden, enzyme_dup, x, v, enzyme_const, weights,
                   enzyme_dup, g, hv);
  for (int i = 0; i < SIZE; i++) {
    double weight = i % 3 ? 0 : weights[i / 3] * (N - i / 3);
    EXPECT(g[i], i + (weight ? 0.5 * weight * pow(x[i], -0.5) : 0));
    EXPECT(hv[i], -i + (weight ? -0.25 * weight * pow(x[i], -1.5) * v[i] : 0));
  }
}

int main(void) {
  check(2, 3);
  check(0, 0);
  check(NAN, 0);
}
