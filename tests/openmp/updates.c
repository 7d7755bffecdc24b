// Each way in which threads add to a shared shadow, in a time loop that swaps its arrays.
// flags: -fopenmp
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 900 };
typedef struct { double place, push; float mass; } Body;

__attribute__((noinline)) static double pull(const Body *one, const Body *other) {
  return other->mass * sin(one->place - other->place);
}

void kernel(const double *x, double *y) {
  double *now = malloc(CELLS * sizeof *now), *next = calloc(CELLS, sizeof *next), total = 0;
  Body *bodies = malloc(CELLS * sizeof *bodies);
  for (int i = 0; i < CELLS; i++) now[i] = x[i % 7], bodies[i] = (Body){x[i % 5] * i / CELLS, 0, i % 3};
  for (int step = 0; step < 6; step++) {
#pragma omp parallel for
    for (int i = 1; i < CELLS - 1; i++)
      next[i] = now[i] + 0.1 * x[7] * now[i] * (now[i - 1] - 2 * now[i] + now[i + 1]);
    double *old = now;
    now = next, next = old;
  }
#pragma omp parallel for schedule(dynamic, 50)
  for (int i = 0; i < CELLS; i++)
    bodies[i].push = 0.9 * bodies[i].push + pull(&bodies[i], &bodies[i * 37 % CELLS]);
#pragma omp parallel for
  for (int i = 1; i < CELLS - 1; i += 2) now[i] *= now[i - 1] + now[i + 1];
#pragma omp parallel for
  for (int i = 0; i < CELLS; i += 2) now[i * 7 % CELLS] = now[i * 11 % CELLS | 1] * bodies[i].push;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < 100; i++) {
    double row[20];
    memcpy(row, now + 4 * i, (10 + i % 10) * sizeof *row);
    for (int j = 0; j < 10; j++) total += row[j * i % 10] * x[j % 8] / 100;
  }
#pragma omp parallel for
  for (int k = 0; k < 4; k++) y[k] = total * now[100 * k + 2] + x[k * 3 % 8] * x[k];
  free(now), free(next), free(bodies);
}
