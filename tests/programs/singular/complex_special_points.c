// The complex functions at zero and far out, to second order.
#include <complex.h>

#include "../expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

static double power(double x, double p) { return cimag(cpow(x + 2 * x * I, p)); }
static double slope(double x, double p) { return __enzyme_autodiff(power, x, enzyme_const, p); }
static double in_exponent(double p, double x) { return creal(cpow(x, p + p * I)); }
static double root(double x) { return creal(csqrt(x * I)); }
static double angle(double x) { return creal(catan(x + x * I)) + cimag(catanh(x + x * I)); }

int main(void) {
  EXPECT(slope(0, 0), 0);
  EXPECT(slope(0, 1), 2);
  EXPECT(slope(0, 1.5), 0);
  EXPECT(slope(1e-310, 1), 2);
  for (double p = 1; p <= 5; p += p < 2 ? 1 : 0.5) {
    EXPECT(__enzyme_fwddiff(slope, 0.0, 1.0, enzyme_const, p), p == 2 ? 8 : 0);
    EXPECT(__enzyme_autodiff(slope, 0.0, enzyme_const, p), p == 2 ? 8 : 0);
  }
  EXPECT(__enzyme_autodiff(in_exponent, 2.0, enzyme_const, 0.0), 0);
  EXPECT(__enzyme_fwddiff(root, 0.0, 1.0), 0);
  EXPECT(__enzyme_fwddiff(angle, 1e200, 1.0), 0);
}
