// A small matrix library with one allocation wrapper for doubles, floats, integers and rows.
// modes: forward,reverse,split,reverse_over_reverse
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int rows, columns; double **row; char name[12]; } matrix;

__attribute__((noinline)) static void *checked(size_t bytes) {
  void *block = malloc(bytes);
  if (!block) fprintf(stderr, "no memory\n"), exit(1);
  return memset(block, 0, bytes);
}
__attribute__((noinline)) static matrix *make(int rows, int columns) {
  matrix *m = checked(sizeof *m);
  *m = (matrix){rows, columns, checked(rows * sizeof *m->row), ""};
  snprintf(m->name, sizeof m->name, "%dx%d", rows % 10, columns % 10);
  for (int i = 0; i < rows; i++) m->row[i] = checked(columns * sizeof **m->row);
  return m;
}
__attribute__((noinline)) static void drop(matrix *m) {
  for (int i = 0; i < m->rows; i++) free(m->row[i]);
  free(m->row), free(m);
}
__attribute__((noinline)) static matrix *product(const matrix *a, const matrix *b) {
  matrix *c = make(a->rows, b->columns);
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < b->columns; j++)
      for (int k = 0; k < a->columns; k++) c->row[i][j] += a->row[i][k] * b->row[k][j];
  return c;
}

void kernel(const double *x, double *y) {
  matrix *a = make(2, 4), *b = make(4, 2);
  for (int i = 0; i < 2; i++) memcpy(a->row[i], x + 4 * i, a->columns * sizeof *x);
  for (int i = 0; i < 8; i++) b->row[i / 2][i % 2] = 0.3 * sin(x[i]);
  matrix *c = product(a, b);
  for (int n = x[0] > 1 ? 2 : 1; n > 0; n--) {
    matrix *square = product(c, c);
    drop(c), c = square;
  }
  for (int i = 0; i < 2; i++) memcpy(y + 2 * i, c->row[i], 2 * sizeof *y);
  y[3] *= strlen(c->name);
  drop(a), drop(b), drop(c);
}
