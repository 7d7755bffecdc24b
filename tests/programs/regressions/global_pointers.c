// Global pointers: one keeps its initialiser, one is set inside, and a constant table holds more.
// modes: forward,reverse,split,forward_over_reverse
#include <math.h>
#include <stdlib.h>

static double first[4], second[4];
double *current = first + 1;
static double *scratch;
static double *const tables[2] = {first, second};
static _Thread_local double carried;

__attribute__((noinline)) static void fill(const double *x, int which) {
  for (int i = 0; i < 4; i++) tables[which][i] = sin(x[i] * x[4 + which]) + scratch[i];
  carried *= tables[which][2];
}

void kernel(const double *x, double *y) {
  scratch = malloc(4 * sizeof *scratch);
  for (int i = 0; i < 4; i++) scratch[i] = x[7 - i] * x[i];
  carried = x[6];
  fill(x, x[0] > 1);
  fill(x, x[0] <= 1);
  current[1] *= x[3];
  for (int k = 0; k < 4; k++) y[k] = first[k] * second[3 - k] + carried;
  free(scratch);
}
