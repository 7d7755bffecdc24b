// An exception leaves a reverse-mode call with a long tape, and the caller catches it.
#include "../programs/expect.h"

double __enzyme_autodiff(void *, ...);

struct overflow {
  int step;
};

static int unwound;
struct guard {
  ~guard() { unwound++; }
};

static double grow(double x, int steps) {
  guard scope;
  double level = 1;
  for (int step = 0; step < steps; step++) {
    level *= x;
    if (level > 1e100) throw overflow{step};
  }
  return level;
}

int main() {
  // More rounds than the pool has arenas, so that a tape which is not released shows as a leak.
  for (int round = 1; round <= 8; round++) {
    int caught = 0;
    try {
      __enzyme_autodiff((void *)grow, 2.0, 1000);
    } catch (const overflow &error) {
      caught = error.step;
    }
    EXPECT(caught, 332);
    EXPECT(__enzyme_autodiff((void *)grow, 2.0, 5), 80);
    EXPECT(unwound, 2 * round);
  }
}
