#include <math.h>

// The solution of x = exp(-rate * x), from a first guess.
double equilibrium(double rate, double x) {
  while (fabs(x - exp(-rate * x)) > 1e-12)
    x = exp(-rate * x);
  return x;
}
