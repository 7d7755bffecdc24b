// A pointer is moved into a new block by a distance that has come a long way.
// refuse: distance_between_blocks\.c:8: in `shift`: two addresses
#include <stdlib.h>

double __enzyme_autodiff(void *, ...);

static __attribute__((noinline)) void shift(double **pointer, long distance) {
  *pointer += distance;
}

static double f(double x, int n) {
  double *old = malloc(16), *top = old + 1;
  old[0] = x;
  double *larger = realloc(old, n * sizeof *old);
  shift(&top, larger - old);
  *top = x * x;
  return larger[0] * larger[1];
}

int main(int count, char **words) { return __enzyme_autodiff((void *)f, 2.0, count + 9) != 12; }
