// Each step has two loops over elements with a large tape, whose inputs it then overwrites.
// flags: --tape-budget 8K
#include <math.h>
#include <stdlib.h>

enum { N = 43 };
static volatile int size = N;

static inline __attribute__((always_inline)) void push(int n, const double *u, double *force) {
  for (int cell = 0; cell < n; cell++) {
    double corner[6], sum = 0;
    for (int c = 0; c < 6; c++) corner[c] = u[(5 * cell + c * c) % n];
    for (int round = 0; round < 40; round++) sum += sin(corner[round % 6] * sum + corner[0]) / 40;
    force[(3 * cell) % n] += sum * corner[5];
  }
}

__attribute__((noinline)) static void push_apart(int n, const double *u, double *force) {
  push(n, u, force);
}

static double model(double *x, double *scratch) {
  int n = size;
  double *u = malloc(8 * n), *force = malloc(8 * n);
  for (int i = 0; i < n; i++) u[i] = x[i], force[i] = 0;
  for (int step = 0; step < n; step++) {
    push(n, u, force);
    for (int i = 0; i < n; i++) u[i] += 0.01 * force[i];
    push_apart(n, u, force);
    for (int i = 0; i < n; i++) u[i] -= 0.02 * force[i] * u[i], force[i] *= 0.5;
  }
  double result = u[3] * u[n - 1];
  free(force), free(u);
  return result;
}

#include "compare.h"

int main(void) { compare(0); }
