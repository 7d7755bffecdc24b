// Indexed arrays inside indexed structs lie beside pointers to constant and to active memory.
// modes: forward,reverse,reverse_over_reverse
#include <math.h>
#include <string.h>

static const double fixed[4] = {0.4, -0.7, 1.1, 0.3};

void kernel(const double *x, double *y) {
  struct { int id; struct { double v[4]; long k; } in[2]; const double *to; } a[2] = {
      {1, {{{x[0], 0.2}, 2}, {{x[1], x[2], 1, x[3]}, 1}}, fixed},
      {2, {{{0.1}, 0}, {{x[4], x[5] * x[6], x[7], 2}, 3}}, x + 2}};
  int i = x[0] > 1, j = x[1] > 1;
  a[i].in[j] = a[1].in[1];
  if (x[2] > 1) a[j] = a[!j];
  for (double *at = a[i].in[1].v, *end = at + 2 + j; at < end; at++) *at = sin(*at * a[i].to[j]);
  memcpy(y, a[i].in[1].v, (3 + j) * sizeof *y);
  y[3] = a[0].to[a[0].id] * a[j].in[i].v[a[j].in[i].k] * a[1].to[i] * x[0];
}
