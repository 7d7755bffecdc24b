// Helpers allocate scratch into a struct and null its pointers. Each step replaces the field, and the
// number of steps is not known beforehand.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline)) static

typedef struct {
  int n;
  double *field, *next, *flow, time, dt;
} Domain;

APART void allocate(double **array, int n) { *array = calloc(n, sizeof(double)); }

APART void release(double **array) {
  free(*array);
  *array = NULL;
}

APART void step(Domain *d) {
  allocate(&d->flow, d->n);
  allocate(&d->next, d->n);
  for (int i = 0; i < d->n; i++) {
    int j = (7 * i + 3) % d->n;
    double gap = d->field[i] - d->field[j], flow = gap / (1 + gap * gap);
    d->flow[j] += flow, d->flow[i] -= flow;
  }
  for (int i = 0; i < d->n; i++) d->next[i] = d->field[i] + d->dt * d->flow[i];
  release(&d->flow);
  release(&d->field);
  d->field = realloc(d->next, (d->n + 1) * sizeof(double));
  d->time += d->dt;
}

APART void report(const Domain *d, int cycle) {
  char line[40];
  snprintf(line, sizeof line, "%d %.6f", cycle, d->field[1]);
  puts(line);
  fflush(stdout);
}

static double model(int n, int steps, const double *x) {
  Domain d = {.n = n, .dt = 5e-4 * x[0]};
  allocate(&d.field, n);
  for (int i = 0; i < n; i++) d.field[i] = x[i];
  for (int cycle = 0; d.time < 5.0013e-4 * steps; cycle++) {
    step(&d);
    if (cycle % 500 == 0) report(&d, cycle);
  }
  double total = 0;
  for (int i = 0; i < n; i++) total += d.field[i] * d.field[i];
  release(&d.field);
  return total;
}

#include "check.h"
