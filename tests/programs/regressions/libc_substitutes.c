// The bodies that stand in for libc behave as libc does at its edges.
#define _GNU_SOURCE
#include <errno.h>

#include "../expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

volatile size_t huge = (size_t)1 << 62, none = 0;

static int by_distance(const void *one, const void *other, void *centre) {
  double a = fabs(*(double *)one - *(double *)centre), b = fabs(*(double *)other - *(double *)centre);
  return (a > b) - (a < b);
}

static double sorted(double x) {
  double v[] = {x * x, 3, x, 0.5 * x}, centre = x; // 3 and x / 2 are equally far
  qsort_r(v, 4, sizeof *v, by_distance, &centre);
  return v[0] + 10 * v[1] + 100 * v[2] + 1000 * v[3];
}

static double signs(double x) {
  double whole, fraction = modf(-x, &whole);
  return (signbit(fraction) ? 5 : 7) * x + fraction;
}

static double failures(double x) {
  double *block = malloc(sizeof *block), *other = 0;
  *block = x * x;
  if (reallocarray(block, huge, 16) || errno != ENOMEM) return 0;
  if (posix_memalign((void **)&other, 24 + none, 8) != EINVAL || other) return 0;
  double kept = *block;
  return realloc(block, none) ? 0 : kept;
}

#define BOTH(f, want) EXPECT(__enzyme_autodiff(f, 2.0), want), EXPECT(__enzyme_fwddiff(f, 2.0, 1.0), want)

int main(void) {
  BOTH(sorted, 4051);
  BOTH(signs, 4);
  BOTH(failures, 4);
}
