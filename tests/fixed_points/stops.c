// Marked loops whose derivatives must stop. The argument picks one.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

enum { N = 3 };

static double conjugate_gradients(double shift) {
  double x[N] = {0}, r[N] = {1, 2, 3}, p[N] = {1, 2, 3}, size = 14;
  while (size > 1e-24) {  // fixed point of conjugate_gradients
    double q[N], curvature = 0, next = 0;
    for (int i = 0; i < N; i++) q[i] = (shift + i) * p[i], curvature += p[i] * q[i];
    for (int i = 0; i < N; i++) {
      x[i] += size / curvature * p[i], r[i] -= size / curvature * q[i];
      next += r[i] * r[i];
    }
    for (int i = 0; i < N; i++) p[i] = r[i] + next / size * p[i];
    size = next;
  }
  return x[0];
}

// Newton's step is left out where the start is good already.
double guess[N] = {2, 2, 2};
int length = N;
__attribute__((noinline)) static int improve(double p) {
  if (fabs(guess[0] * guess[0] - p) < 1e-12) return 0;
  for (int i = 0; i < length; i++) guess[i] = (guess[i] + p / guess[i]) / 2;
  return 1;
}

static double lazy(double p) {
  while (improve(p)) {}  // fixed point of lazy
  return guess[1];
}

static double moving(double p) {
  double *x = calloc(length, sizeof *x);
  for (int step = 0; step < 100; step++) {  // fixed point of moving
    double *next = malloc(length * sizeof *x);
    for (int i = 0; i < length; i++) next[i] = x[i] / 2 + p;
    if (step % 5) free(x), x = next;
    else free(next);
  }
  return x[0];
}

static double hasty(double p) {
  double x = 0;
  for (int step = 0; step < 100 && fabs(0.02 * x - p) > 1e-9; step++)  // fixed point of hasty
    x = 0.98 * x + p;
  return x;
}

int main(int count, char **words) {
  switch (words[1][0]) {
    case 'r': return printf("%g\n", __enzyme_autodiff(conjugate_gradients, 2.0)) < 0;
    case 'f': return printf("%g\n", __enzyme_fwddiff(conjugate_gradients, 2.0, 1.0)) < 0;
    case 'l': return printf("%g\n", __enzyme_autodiff(lazy, 4.0)) < 0;
    case 'h': return printf("%g\n", __enzyme_autodiff(hasty, 4.0)) < 0;
    case 'm': return printf("%g\n", __enzyme_autodiff(moving, 4.0)) < 0;
  }
}
