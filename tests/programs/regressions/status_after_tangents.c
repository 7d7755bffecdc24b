// A function that looks at errno or at the floating-point flags sees only its own arithmetic there.
#include <errno.h>
#include <fenv.h>

#include "../expect.h"

double __enzyme_fwddiff(void *, ...);

// The slope of erf underflows.
static double checks_errno(double x) {
  errno = 0;
  volatile double y = erf(x);
  return errno ? 0 : y * x * x;
}

static double slope(double x) { return __enzyme_fwddiff(checks_errno, x, 1.0); }

// The slope of the quotient overflows.
static double checks_flags(double x) {
  feclearexcept(FE_ALL_EXCEPT);
  volatile double y = 1 / x;
  return fetestexcept(FE_OVERFLOW) ? 0 : fmin(y, 2) * x;
}

int main(void) {
  volatile double large = 30, small = 1e-200, tiny = 1e-310;
  EXPECT(slope(large), 60);
  EXPECT(__enzyme_fwddiff(slope, large, 1.0), 2);
  EXPECT(__enzyme_fwddiff(checks_flags, small, 1.0), 2);
  EXPECT(__enzyme_fwddiff(checks_flags, tiny, 1.0), 0);
}
