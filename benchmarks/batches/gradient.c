// The gradient, by reverse mode, of how far a ball with air drag misses its target, in the two
// components of its launch velocity. Each lane tapes its own flight.
#include <math.h>

#define COUNT 40

typedef struct { double across, up; } slopes;
slopes __enzyme_autodiff(void *, ...);

static double miss(double across, double up, int steps) {
  double x = 0, y = 0, h = 1.5 / steps;
  for (int i = 0; i < steps; i++) {
    double drag = 0.05 * sqrt(across * across + up * up);
    across -= h * drag * across;
    up -= h * (drag * up + 9.81);
    x += h * across;
    y += h * up;
  }
  return (x - 10) * (x - 10) + y * y;
}

static double kernel(double a, double b, int steps) {
  slopes gradient = __enzyme_autodiff((void *)miss, 5 + 10 * a, 5 + 10 * b, steps);
  return gradient.across * gradient.across + gradient.up * gradient.up;
}

#include "harness.h"
