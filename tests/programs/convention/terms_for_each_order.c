// `__enzyme_iter` gives a series one more term for each derivative.
#include "../expect.h"
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
long __enzyme_iter(long, long);

static double series(double x) {
  double sum = 0, term = 1;
  for (long k = 0, terms = __enzyme_iter(3, 1); k < terms; k++) sum += term, term *= x / (k + 1);
  return sum;
}
static double slope(double x) { return __enzyme_autodiff(series, x); }

int main(void) {
  EXPECT(series(2), 5);
  EXPECT(slope(2), 5);
  EXPECT(__enzyme_fwddiff(slope, 2.0, 1.0), 5);
}
