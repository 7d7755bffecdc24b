// Doubles follow a four-byte header in a buffer that is copied whole, and packed structs are sorted.
#include <stdlib.h>
#include <string.h>

typedef struct __attribute__((packed)) { char tag; double value; } item;

static int by_value(const void *a, const void *b) {
  return ((const item *)a)->value > ((const item *)b)->value ? 1 : -1;
}

void kernel(const double *x, double *y) {
  int n = 3 + (x[0] > 1), count;
  unsigned char *sent = malloc(256), *received = malloc(256);
  double *values = malloc(n * sizeof *values);
  memcpy(sent, &n, 4), memcpy(sent + 4, x, 8 * n);
  memcpy(received, sent, 4 + 8 * n);
  memcpy(&count, received, 4), memcpy(values, received + 4, 8 * count);
  item items[4];
  for (int i = 0; i < n; i++) items[i] = (item){i, x[i + 4] * x[i]};
  qsort(items, n, sizeof *items, by_value);
  for (int k = 0; k < 4; k++) y[k] = values[k % n] * items[k % n].value * (1 + items[k % n].tag);
  free(sent), free(received), free(values);
}
