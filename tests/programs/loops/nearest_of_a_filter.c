// A filter whose state is cleared and added to in each step, and the nearest of several centres.
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { N = 45 };
static volatile int size = N;

static double model(double *x, double *unused) {
  int n = size, m = n / 5;
  double *now = malloc(m * sizeof *now), *next = malloc(m * sizeof *next), level = x[0];
  memcpy(now, x, m * sizeof *now);
  for (int step = 0; step < 5; step++) {
    memset(next, 0, m * sizeof *next);
    for (int k = 0; k < m; k++)
      for (int j = 0; j < m; j++) next[j] += 0.2 * now[k] * x[k + j];
    double best = INFINITY;
    for (int c = 0; c < n - m; c++) {
      double d = 0;
      for (int j = 0; j < m; j++) d += (next[j] - x[c + j]) * (next[j] - x[c + j]);
      best = fmin(best, d);
    }
    for (int j = 0; j < m; j++) now[j] = level = sin(0.7 * level * x[j] + best * next[j]);
  }
  free(now), free(next);
  return level;
}

#include "compare.h"

int main(void) { compare(0); }
