// A `char` stands where a longer array would have a double. The optimiser loads it before a loop
// and stores it again inside, which is no copy of a float byte by byte.
#include <math.h>
#include <stdlib.h>

typedef struct { double v[2]; char at; } record;

static __attribute__((noinline)) void work(const double *x, double *y, int n) {
  record r = {{x[0], x[1]}, 4};
  for (int step = n; step >= 0; step--) {
    for (int i = 0; i < step; i++) y[i % 4] = r.v[(step + 1) % 2] * tanh(y[2] + x[i]);
    r.v[step % 2] = atan(x[step]);
    for (int i = 0; i < n && step < 5; i++) y[r.at % 4] += x[i], r.at %= 8;
  }
  y[0] += r.v[1];
}

static __attribute__((noinline)) void take_over(record *to, const record *from, int n) {
  to->at = from->at;
  for (int i = 0; i < n; i++) to->v[i] = sin(from->v[i]);
}

void kernel(const double *x, double *y) {
  int n = 1 + (x[0] > 1);
  for (int i = 0; i < 4; i++) y[i] = x[i];
  work(x, y, 4 + n);
  record *first = calloc(1, sizeof *first), *second = calloc(1, sizeof *second);
  first->v[n - 1] = x[5], first->at = n;
  take_over(second, first, n);
  y[second->at] *= second->v[n - 1];
  free(first), free(second);
}
