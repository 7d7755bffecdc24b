// Heap structs whose members are indexed arrays of several types are copied, moved and regrown.
// step: 4e-3
// tolerance: 2e-4
#include <stdlib.h>
#include <string.h>

typedef struct {
  long count;
  double position[3];
  float colour[3];
  const double *links[2];
} particle;

__attribute__((noinline)) static void set(particle *p, const double *x, int n, int k) {
  memset(p, 0, sizeof *p);
  for (int i = 0; i < n; i++) {
    p->position[p->count++] = x[i + k] * x[k];
    p->colour[i] = (float)x[7 - i];
    p->links[i % 2] = x + i + k;
  }
}

void kernel(const double *x, double *y) {
  int n = 2 + (x[0] > 1), count = 3 + (x[1] > 1);
  particle *all = malloc(count * sizeof *all);
  for (int k = 0; k < count; k++) set(all + k, x, n, k);
  all = realloc(all, (count + 1) * sizeof *all);
  memmove(all + 1, all, count * sizeof *all);
  all[0] = all[count];
  for (int k = 0; k < 4; k++)
    y[k] = all[k].position[k % n] * all[k].colour[(k + 1) % n] * *all[k].links[k % 2] / all[k].count;
  free(all);
}
