// The request is in a static wrapper, which is handed the function to differentiate.
#include "../expect.h"

double __enzyme_autodiff(void *, ...);

static double slope(double (*f)(double), double x) { return __enzyme_autodiff((void *)f, x); }
static double newton_step(double (*f)(double), double x) { return x - f(x) / slope(f, x); }

static double cube(double x) { return x * x * x; }
static double wave(double x) { return sin(2 * x); }

int main(void) {
  EXPECT(slope(cube, 2), 12);
  EXPECT(slope(wave, 0.5), 2 * cos(1));
  EXPECT(newton_step(cube, 3), 2);
}
