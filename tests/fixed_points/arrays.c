// State on the heap, in a static and in the caller's memory. Each solve but the first starts warm.
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { N = 6 };
int size = N;

// Jacobi's method on two buffers that change places. The ends are parameters, and no state.
static double swapped(const double *x) {
  double *u = calloc(size, sizeof *u), *v = calloc(size, sizeof *v), change;
  static double start[N];
  memcpy(u, start, sizeof start);
  u[0] = v[0] = x[0] * x[1];
  do {  // fixed point of swapped
    change = 0;
    for (int i = 1; i < size - 1; i++) {
      v[i] = 0.45 * (u[i - 1] + u[i + 1]) + sin(x[i]);
      change = fmax(change, fabs(v[i] - u[i]));
    }
    double *old = u;
    u = v, v = old;
  } while (change > 1e-14);
  memcpy(start + 1, u + 1, (N - 2) * sizeof *u);
  double result = u[2] * u[3];
  free(u), free(v);
  return result;
}

// A flag ends the loop, in place of the update. The sums start from a block of zeros.
static void flagged(const double *x, double *z, int n) {
  for (int done = 0; !done;) {  // fixed point of flagged
    double *sums = calloc(n, sizeof *sums), change = 0;
    for (int i = 0; i < 2 * n; i++) sums[i / 2] += 0.3 * cos(z[i % n] * x[i % 8] / 2);
    for (int i = 0; i < n; i++) change += fabs(sums[i] - z[i]);
    if (change < 1e-14) done = 1;
    else memcpy(z, sums, n * sizeof *z);
    free(sums);
  }
}

void kernel(const double *x, double *y) {
  static double kept[N];
  y[0] = swapped(x);
  flagged(x, kept, size);
  y[1] = kept[0] * kept[5];
  y[2] = y[3] = 1;
  flagged(x, y + 2, 2);
}
