// A loop reads one part of an array and writes another, which is ahead of it or only seems so.
#include "../expect.h"

void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);

enum { N = 40 };
static volatile int size = 12, none = 0, one = 1;

static void ahead(double *x, int n, int distance) {
  for (int i = 0; i < n; i++) x[n + i] = x[i] * x[i];
}

static void perhaps_in_place(double *x, int n, int distance) {
  if (distance >= 0)
    for (int i = 0; i < n; i++) x[distance + i] = x[i] * x[i];
}

static void caught_up(double *x, int n, int distance) {
  if (distance > 0)
    for (int i = 0; i < n; i++) x[distance + i] = x[i + 1] * x[i + 1];
}

static void downwards(double *x, int n, int distance) {
  if (distance > 0)
    for (int i = n; i > 0; i--) x[distance + i] = x[i] * x[i];
}

// Holds reverse mode to forward mode: the sum of the Jacobian's entries, weighted by row and column.
#define COMPARE(function, distance)                                                     \
  do {                                                                                  \
    double x[N], y[N], dx[N], dy[N], reverse = 0, forward = 0;                          \
    for (int i = 0; i < N; i++) x[i] = y[i] = 0.5 + 0.01 * i, dx[i] = i, dy[i] = cos(i); \
    __enzyme_autodiff((void *)function, x, dx, size, distance);                         \
    __enzyme_fwddiff((void *)function, y, dy, size, distance);                          \
    for (int i = 0; i < N; i++) reverse += dx[i] * cos(i), forward += i * dy[i];        \
    EXPECT(reverse, forward);                                                           \
  } while (0)

int main(void) {
  COMPARE(ahead, none);
  COMPARE(perhaps_in_place, none);
  COMPARE(caught_up, one);
  COMPARE(downwards, one);
}
