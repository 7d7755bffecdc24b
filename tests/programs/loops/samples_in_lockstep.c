// Groups of samples that part at a branch, search a table, and have scratch of each kind.
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { N = 60 };
static volatile int size = N;

static double model(double *x, double *unused) {
  int n = size, m = n / 12;
  double total = 0, *t = malloc((m + 1) * sizeof *t), *bins = calloc(3, sizeof *bins);
  t[m] = x[0] * x[1];
  for (int s = 0; s < n - m; s++) {
    double local[8], *own = calloc(m, sizeof *own), v = x[s];
    memcpy(local, x + s, m * sizeof *x);
    for (int j = 0; j < m; j++) t[j] = sin(x[j] * v), own[(j + s) % m] += local[j] * v;
    for (int j = 0; j < m; j++) v = 0.5 * v + own[j] * t[m - j] * local[(j * s) % m];
    if (s % 23 == 11) v = exp(-v * v);
    int k = 0;
    while (x[k] + 0.1 * k < 0.03 * s) k++;
    bins[s % 3] += v * x[k + 1];
    total += v * v;
    free(own);
  }
  total += bins[0] * bins[1] - bins[2] * t[1];
  free(t), free(bins);
  return total;
}

#include "compare.h"

int main(void) { compare(0); }
