// The function catches its own exception, which is thrown only if the program has an argument.
#include "../programs/expect.h"

double __enzyme_autodiff(void *, ...);

static double checked_root(double x) {
  if (x < 0) throw 1;
  return sqrt(x);
}

static double root_or_square(double x) {
  try {
    return checked_root(x);
  } catch (int) {
    return x * x;
  }
}

int main(int count, char **) {
  EXPECT(root_or_square(-3), 9);
  EXPECT(__enzyme_autodiff((void *)root_or_square, count > 1 ? -3.0 : 4.0), 0.25);
}
