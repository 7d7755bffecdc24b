// Annotations make a function or a global inactive, and lend a function the rule of another.
#include "../expect.h"

double __enzyme_autodiff(void *, ...);

__attribute__((annotate("enzyme_inactive"))) static double frozen(double x) { return x * x; }
__attribute__((annotate("enzyme_function_like=sin"))) static double rough_sin(double x) { return x; }
__attribute__((annotate("enzyme_inactive"))) double last;

__attribute__((noinline)) static void remember(double x) { last = x; }

static double scaled(double x) { return x * frozen(x); }
static double wave(double x) { return x * rough_sin(x); }
static double recalled(double x) {
  remember(x);
  return x * last;
}

int main(void) {
  EXPECT(__enzyme_autodiff((void *)scaled, 3.0), 9);
  EXPECT(__enzyme_autodiff((void *)wave, 2.0), 2 + 2 * cos(2));
  EXPECT(__enzyme_autodiff((void *)recalled, 5.0), 5);
}
