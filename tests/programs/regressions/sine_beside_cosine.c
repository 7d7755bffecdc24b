// Where a function computes both of a pair, each is the other's slope.
#include "../expect.h"

double __enzyme_autodiff(void *, ...);

static double pairs(double x, int n) {
  double total = 0;
  for (int i = 1; i <= n; i++) total += sin(i * x) * cos(i * x) + 3 * cosh(i * x) + sinh(i * x);
  return total;
}

static double slope(double x) { return __enzyme_autodiff(pairs, x, 2); }

int main(void) {
  volatile double x = 0.3;
  double first = 0, second = 0;
  for (int i = 1; i <= 2; i++) {
    first += i * (cos(2 * i * x) + 3 * sinh(i * x) + cosh(i * x));
    second += i * i * (-2 * sin(2 * i * x) + 3 * cosh(i * x) + sinh(i * x));
  }
  EXPECT(slope(x), first);
  EXPECT(__enzyme_autodiff(slope, x), second);
}
