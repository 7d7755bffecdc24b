// A sum over samples has no first run. The scratch's last element is never written in the loop.
#include <math.h>
#include <stdlib.h>

enum { N = 12 };
static volatile int size = N;

static double model(double *x, double *unused) {
  int n = size;
  double total = 0, *t = malloc(n * sizeof *t);
  t[n - 1] = x[0] * x[1];
  for (int s = 0; s < n; s++) {
    for (int i = 0; i < n - 1; i++) t[i] = sin(x[i] * x[s]);
    for (int i = 0; i < n; i++)
      if (t[i] > 0.2) total += t[i] * t[n - 1 - i];
  }
  free(t);
  return 0.5 * total;
}

#include "compare.h"

int main(void) { compare(0); }
