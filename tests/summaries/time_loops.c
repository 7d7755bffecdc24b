// Time loops around summarised calls and BLAS, built with a small --tape-budget.
#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../programs/expect.h"
#include "bodies.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const, reports;

enum { N = 40, DISTANCE = 43, STEPS = 300 };

static size_t allocated;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t size) { return allocated += size, __real_malloc(size); }

static double local_state(const double *a, const double *start, int steps) {
  double x[N], y[N];
  memcpy(x, start, sizeof x);
  for (int step = 0; step < steps; step++) {
    apply(N, a, DISTANCE, x, y);
    for (int i = 0; i < N; i++) x[i] += 0.01 * sin(y[i]);
  }
  return x[0] * x[N - 1];
}

// The state is the caller's, and only calls write it.
static double callers_state(const double *restrict a, double *restrict x, int steps) {
  double *y = malloc(N * sizeof *y), sum = 0;
  for (int step = 0; step < steps; step++) {
    cblas_dgemv(CblasColMajor, CblasNoTrans, N, N, 1, a, DISTANCE, x, 2, 0, y, 1);
    sum += cblas_ddot(N, x, 2, y, 1);
    cblas_daxpy(N, 0.01 / cblas_dnrm2(N, y, 1), y, 1, x, 2);
  }
  free(y);
  return sum;
}

static double reported(double x, int steps) {
  for (int step = 0; step < steps; step++) x = sin(0.5 * report(x));
  return x;
}

static double a[N * DISTANCE], way[N * DISTANCE], d_a[N * DISTANCE], x[2 * N], d_x[2 * N];

static void reset(void) {
  for (int i = 0; i < N * DISTANCE; i++) a[i] = sin(i * i), way[i] = cos(i), d_a[i] = 0;
  for (int i = 0; i < 2 * N; i++) x[i] = cos(3 * i), d_x[i] = 0;
}

static double along_way(void) { return cblas_ddot(N * DISTANCE, d_a, 1, way, 1); }

#define COMPARE(function)                                                                          \
  do {                                                                                             \
    reset();                                                                                       \
    double slope = __enzyme_fwddiff(function, a, way, x, d_x, STEPS), last = x[2];                 \
    reset();                                                                                       \
    __enzyme_autodiff(function, a, d_a, x, d_x, STEPS);                                            \
    EXPECT(along_way() / slope, 1);                                                                \
    EXPECT(x[2], last);                                                                            \
    allocated = 0;                                                                                 \
    __enzyme_autodiff(function, a, d_a, x, d_x, 30 * STEPS);                                       \
    EXPECT(allocated < 100000, 1); /* The state of each step would take 2.9 MB. */                 \
  } while (0)

int main(void) {
  COMPARE(local_state);
  COMPARE(callers_state);
  __enzyme_autodiff(reported, 0.5, STEPS);
  EXPECT(reports, STEPS);
}
