// Workspaces that callers keep: behind a dup struct, grown by realloc, and handed back.
#include <math.h>
#include <stdlib.h>

extern int enzyme_dup, enzyme_const;
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

typedef struct { int size; double *now, *next; int *order; } grid;

static double relax(grid *g, const double *rate, int steps) {
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < g->size; i++) g->next[i] = g->now[g->order[i]] * *rate;
    double *old = g->now;
    g->now = g->next, g->next = old;
  }
  return g->now[0];
}

static double consume(double *owned, int n) {
  double product = 1;
  for (int i = 0; i < n; i++) product *= owned[i];
  free(owned);
  return product;
}

static double same_twice(double *a, double *b) {
  double before = *a;
  *b = before * before;
  return *a * before;
}

int main(void) {
  int order[2] = {1, 0};
  double a[2] = {2, 3}, b[2], da[2] = {0}, db[2] = {0}, rate = 1.5, drate = 0;
  grid g = {2, a, b, order}, dg = {2, da, db, 0};
  __enzyme_autodiff((void *)relax, &g, &dg, &rate, &drate, 3);
  if (!(fabs(drate - 3 * 3 * 1.5 * 1.5) < 1e-12 && fabs(da[1] - 3.375) < 1e-12 && da[0] == 0)) return 1;
  if (g.now != b || dg.now != db || dg.size != 2) return 2;
  double *owned = malloc(16), slope[2] = {0};
  owned[0] = 5, owned[1] = 7;
  __enzyme_autodiff((void *)consume, owned, slope, 2);
  if (slope[0] != 7 || slope[1] != 5) return 3;
  double v = 3, dv = 0;
  __enzyme_autodiff((void *)same_twice, &v, &dv, &v, &dv);
  return dv == 27 ? 0 : 4;
}
