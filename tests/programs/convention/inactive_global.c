// A global that is registered as inactive keeps a value, but not its derivative.
#include "../expect.h"

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

double frozen, live;
void *__enzyme_inactive_global = &frozen;

__attribute__((noinline)) static void remember(double x) { frozen = live = x * x; }

static double recalled(double x) {
  remember(x);
  return x * frozen + live;
}

int main(void) {
  EXPECT(__enzyme_autodiff((void *)recalled, 3.0), 9 + 6);
  EXPECT(frozen, 9);
  EXPECT(__enzyme_fwddiff((void *)recalled, 2.0, 1.0), 4 + 4);
}
