// A stencil that is reversed in vectors, between arrays that are apart and then overlap.
// flags: -march=native
#include <math.h>

enum { N = 700 };
static volatile int size = N;

static double model(double *x, double *out) {
  int n = size;
  for (int i = 1; i < n - 1; i++) out[i] = 0.3 * x[i - 1] * x[i + 1] + 0.5 * x[i];
  double total = 0;
  for (int i = 0; i < n; i++) total += out[i] * out[i];
  return total;
}

#include "compare.h"

int main(void) { compare(0), compare(1); }
