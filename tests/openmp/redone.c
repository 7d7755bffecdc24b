// Time loops whose teams could do otherwise when they are run again, and regions inside regions.
#include <math.h>
#include <omp.h>
#include <string.h>

enum { CELLS = 120, STEPS = 12 };

static double moved(double u, const double *x) { return u + 0.05 * sin(u * x[7]); }

static void fill(double *u, const double *x) {
  for (int i = 0; i < CELLS; i++) u[i] = x[i % 7] * (1 + i * 1e-3);
}

// Each thread's peak lasts from step to step.
static double peak_of_dynamic_chunks(const double *x) {
  double u[CELLS], peak = -9;
  fill(u, x);
#pragma omp parallel reduction(max : peak)
  for (int t = 0; t < STEPS; t++) {
#pragma omp for schedule(monotonic : dynamic, 5)
    for (int i = 0; i < CELLS; i++) u[i] = moved(u[i], x), peak = u[i] > peak ? u[i] : peak;
#pragma omp single
    u[t] = cos(u[t]), peak = fmax(peak, u[t]);
  }
  return peak;
}

static double with_three_threads(const double *x) {
  double u[CELLS], total = 0;
  int usual = omp_get_max_threads();
  fill(u, x);
  omp_set_num_threads(3);
  for (int t = 0; t < STEPS; t++)
#pragma omp parallel
  {
    int first = omp_get_thread_num() % 3 * CELLS / 3;
    double own = 0;
    for (int i = first; i < first + CELLS / 3; i++) own += u[i] = moved(u[i], x);
#pragma omp critical
    total += own;
  }
  omp_set_num_threads(usual);
  return total / CELLS + u[CELLS - 1];
}

// The cells change places by chance, so this loop must be taped.
static double shuffled(const double *x) {
  double u[CELLS], v[CELLS], total = 0;
  fill(u, x);
  for (int t = 0; t < STEPS; t++) {
    int count = 0;
#pragma omp parallel for
    for (int i = 0; i < CELLS; i++) {
      int place;
#pragma omp atomic capture
      place = count++;
      v[place] = moved(u[i], x);
    }
    memcpy(u, v, sizeof u);
  }
  for (int i = 0; i < CELLS; i++) total += cos(u[i]) / CELLS;
  return total;
}

static double with_own_barriers(const double *x, int steps) {
  double u[CELLS];
  fill(u, x);
  for (int t = 0; t < steps; t++)
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < CELLS; i++) u[i] = moved(u[i], x);
  }
  return u[3];
}

static double nested(const double *x) {
  double first, second, parts[4] = {0};
#pragma omp parallel sections
  {
    first = with_own_barriers(x, STEPS);
#pragma omp section
    second = with_own_barriers(x, STEPS - 3);
  }
#pragma omp parallel if (x[0] > 100)
  {
    double local[2] = {x[1] * x[2], x[3]};
#pragma omp parallel num_threads(4)
    parts[omp_get_thread_num()] = sin(local[0] * local[omp_get_thread_num() % 2]);
  }
  return first * second + parts[0] * parts[3];
}

static double scanned_twice(const double *x) {
  double first[20], second[20], s = 0, t = 0;
#pragma omp parallel for reduction(inscan, + : s)
  for (int i = 0; i < 20; i++) {
    s += x[i % 8] * x[1];
#pragma omp scan inclusive(s)
    first[i] = s;
  }
#pragma omp parallel for reduction(inscan, + : t)
  for (int i = 0; i < 20; i++) {
    t += sin(first[i]);
#pragma omp scan inclusive(t)
    second[i] = t;
  }
  return second[13];
}

void kernel(const double *x, double *y) {
  y[0] = peak_of_dynamic_chunks(x), y[1] = with_three_threads(x);
  y[2] = shuffled(x) + scanned_twice(x), y[3] = nested(x);
}
