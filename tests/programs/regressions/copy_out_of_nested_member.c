// A copy of unknown length from a member might run on into a pointer. Its target is copied again.
// modes: reverse, vector_reverse
#include <math.h>
#include <stdlib.h>
#include <string.h>

void kernel(const double *x, double *y) {
  int n = 2 + (x[0] > 1);
  double *block = memcpy(malloc(32), x, 32), *made = calloc(4, sizeof *made);
  struct { int id; struct { double v[4]; long k; } in[2]; double *to; } all[2] = {
      {1, {{{x[4], x[5], 0.2, x[7]}, 2}, {{x[6], x[1] * x[2], x[3], x[0]}, 3}}, y}, {2, {{{0}}}, block}};
  memmove(all[n > 0 && x[1] > 0].to, all[0].in[n & 1].v + 1, n * sizeof *block);
  for (int i = 0; i < n; i++) {
    memmove(made, block, (i + 2) * sizeof *made);
    block[i] = sin(made[i] * made[i + 1]);
  }
  memcpy(y, made, (n + (x[0] <= 1) + 1) * sizeof *y);
  free(block), free(made);
}
