// The C library sorts doubles, and structs with a pointer in them, by the program's comparators.
#include <stdlib.h>

typedef struct { int tag; double key; const double *weight; } item;

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
static int by_key(const void *a, const void *b) {
  return ascending(&((const item *)b)->key, &((const item *)a)->key);
}

void kernel(const double *x, double *y) {
  double v[8];
  item items[8];
  int n = x[0] > 1 ? 8 : 7;
  for (int i = 0; i < n; i++) v[i] = x[i] * x[i], items[i] = (item){i, 2 * x[i], x + 7 - i};
  qsort(v, n, sizeof *v, ascending);
  qsort(items, n, sizeof *items, by_key);
  y[0] = v[0] * v[n / 2];
  y[1] = v[n - 1];
  y[2] = items[0].key * *items[1].weight;
  y[3] = items[n - 1].key * items[2].tag * *items[n - 1].weight;
}
