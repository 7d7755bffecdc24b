// Steps of a periodic stencil, and an elimination in place, whose loads are read again.
#include <math.h>
#include <stdlib.h>

enum { N = 49 };
static volatile int size = N;

__attribute__((noinline)) static void halve(double *a) { *a *= 0.5; }

static double model(double *x, double *unused) {
  int n = size, m = n / 7;
  double *u = malloc(n * sizeof *u), *rate = malloc(n * sizeof *rate), total = 0;
  for (int i = 0; i < n; i++) u[i] = x[i] + (i % (m + 1) ? 0 : m);
  for (int step = 0; step < m; step++) {
    for (int i = 0; i < n; i++) rate[i] = u[(i + n - 1) % n] * u[i + 2 < n ? i + 2 : 0] * u[i];
    for (int i = 0; i < n; i++) u[i] += 0.001 * rate[i];
  }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < m; j++) {
      double s = u[i * m + j];
      for (int k = 0; k < i && k < j; k++) s -= u[i * m + k] * u[k * m + j];
      u[i * m + j] = j < i ? s / u[j * m + j] : s;
    }
  // An index that jumps between two vectors, and a sine whose argument a call overwrites.
  for (int i = 0; i < n - 1; i++) total += x[i % 8] * x[i % 8 + 1];
  for (int i = 0; i < m; i++) {
    double dot = 0;
    for (int k = 0; k < n; k++) dot += rate[k] * rate[n - 1 - k];
    double t = sin(rate[i]);
    halve(rate + i);
    if (i % 3) total = sin(total + 1e-3 * dot) + t;
  }
  for (int i = 0; i < m; i++) total += log(u[i * m + i]);
  free(u), free(rate);
  return total;
}

#include "compare.h"

int main(void) { compare(0); }
