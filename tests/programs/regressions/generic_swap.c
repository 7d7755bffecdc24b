// One routine swaps doubles and structs through `void *`, and one copies them a byte at a time.
#include <string.h>

typedef struct { double re, im; } pair;

__attribute__((noinline)) static void swap(void *a, void *b, size_t size) {
  char held[32];
  memcpy(held, a, size), memcpy(a, b, size), memcpy(b, held, size);
}
__attribute__((noinline)) static void copy(void *restrict to, const void *restrict from, size_t n) {
  for (size_t i = 0; i < n; i++) ((char *)to)[i] = ((const char *)from)[i];
}

void kernel(const double *x, double *y) {
  double v[8];
  pair p[2] = {{x[0] * x[1], x[2]}, {x[3], x[4] * x[5]}};
  copy(v, x, (6 + (x[0] > 1)) * sizeof *x);
  swap(v + (x[1] > 1), v + 5, sizeof *v);
  swap(p, p + 1, sizeof *p);
  y[0] = v[0] * v[5], y[1] = v[1] * p[0].re, y[2] = p[0].im * p[1].re, y[3] = p[1].im * v[2];
}
