// Pointers are aligned and tagged as integers, and a flexible array follows its header.
#include <stdint.h>
#include <stdlib.h>

typedef struct { size_t size; double *other; double data[]; } vector;

__attribute__((noinline)) static uintptr_t tagged(double *p, int tag) { return (uintptr_t)p | tag; }

void kernel(const double *x, double *y) {
  int n = x[0] > 1 ? 8 : 6;
  char *raw = malloc(n * sizeof(double) + 64);
  vector *v = malloc(sizeof *v + n * sizeof(double));
  v->other = (double *)(((uintptr_t)raw + 63) & ~(uintptr_t)63);
  uintptr_t handles[8];
  for (v->size = 0; v->size < (size_t)n; v->size++) {
    size_t i = v->size;
    v->other[i] = x[i] * x[7 - i];
    v->data[i] = v->other[i] + x[i];
    handles[i] = x[i] > 1 ? tagged(v->other + i, 1) : tagged(v->data + i, 2);
  }
  for (int k = 0; k < 4; k++)
    y[k] = *(double *)(handles[k] & ~(uintptr_t)7) * (handles[k] & 7) * v->data[v->size - 1 - k];
  free(v), free(raw);
}
