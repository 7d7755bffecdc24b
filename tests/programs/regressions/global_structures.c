// A model in the old style: everything hangs from global pointers that each call sets up anew.
// modes: forward,reverse,split
#include <math.h>
#include <stdlib.h>

typedef struct { int size; double **row; } matrix;
matrix *stiffness;
double *load, *spare;
int calls;

__attribute__((noinline)) static void set_up(const double *x, int size, double *optional) {
  stiffness = malloc(sizeof *stiffness);
  stiffness->size = size;
  stiffness->row = malloc(size * sizeof *stiffness->row);
  load = calloc(size, sizeof *load);
  for (int i = 0; i < size; i++) {
    stiffness->row[i] = malloc(size * sizeof **stiffness->row);
    for (int j = 0; j < size; j++) stiffness->row[i][j] = x[i] * cos(x[j + 3]), calls++;
    load[i] += x[7 - i];
  }
  if (optional) *optional *= load[0];
}

__attribute__((noinline)) static void take_down(void) {
  for (int i = 0; i < stiffness->size; i++) free(stiffness->row[i]);
  free(stiffness->row), free(stiffness), free(load);
}

void kernel(const double *x, double *y) {
  double first = x[2];
  set_up(x, 3, &first), take_down();
  set_up(x, 4 + (x[0] > 1), NULL);
  for (int k = 0; k < 4; k++) {
    y[k] = first;
    for (int j = 0; j < stiffness->size; j++) y[k] += stiffness->row[k][j] * load[j];
  }
  take_down();
}
