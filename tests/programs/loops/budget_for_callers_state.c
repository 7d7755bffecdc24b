// The state is the caller's, is written in a callee, and changes after the loop, which ends early.
// flags: --tape-budget 8K
#include <math.h>

enum { N = 40 };
static volatile int size = N;

__attribute__((noinline)) static void relax(int n, const double *from, double *to) {
  for (int i = 1; i < n - 1; i++) to[i] = from[i] + 0.1 * sin(from[i - 1] - from[i + 1]);
}

static double model(double *x, double *scratch) {
  int n = size;
  double time = x[0];
  for (int step = 0; step < 500; step++) {
    relax(n, x, scratch);
    for (int i = n - 2; i > 0; i--) x[i] = 0.99 * scratch[i] + 0.01 * cos(time * x[n - 1]);
    time += 0.01 * x[1 + step % 5] * x[1 + step % 5] + 0.1;
    if (time > 9) break;
  }
  x[n - 1] = x[7] * x[n - 1];
  return x[3] * time + x[n - 1];
}

#include "compare.h"

int main(void) { compare(0), compare(1); }
