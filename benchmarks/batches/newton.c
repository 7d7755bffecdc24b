// The gas volume in Van der Waals' equation of state, by Newton's method from the ideal gas's.
// The number of iterations differs by lane.
#include <math.h>

#define COUNT 100

static double kernel(double a, double b, int limit) {
  double temperature = 1.02 + 0.5 * a, pressure = 0.1 + 3 * b;
  double volume = 8 * temperature / (3 * pressure) + 1.0 / 3;
  for (int i = 0; i < limit; i++) {
    double linear = pressure + 8 * temperature;
    double residual = ((3 * pressure * volume - linear) * volume + 9) * volume - 3;
    double step = residual / ((9 * pressure * volume - 2 * linear) * volume + 9);
    volume -= step;
    if (fabs(step) < 1e-13 * volume) break;
  }
  return volume;
}

#include "harness.h"
