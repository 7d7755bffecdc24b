// The pointers are part of the state. The budget is too small, so it is raised with a warning.
// flags: --tape-budget 100
#include <math.h>
#include <stdlib.h>

enum { N = 30 };
static volatile int size = N;

static double model(double *x, double *unused) {
  int n = size;
  double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v);
  for (int i = 0; i < n; i++) u[i] = x[i];
  for (int step = 0; step < 3 * n + 1; step++) {
    double *flux = malloc(n * sizeof *flux);
    for (int i = 1; i < n; i++) flux[i] = tanh(u[i] - u[i - 1]);
    for (int i = 1; i < n - 1; i++) v[i] = u[i] + 0.2 * (flux[i + 1] - flux[i]);
    free(flux);
    double *held = u;
    u = v, v = held;
  }
  double result = u[n / 2] * v[3];
  free(u), free(v);
  return result;
}

#include "compare.h"

int main(void) { compare(0); }
