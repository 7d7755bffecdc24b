// The misfit of a chain of saturating compartments to one patient's measurements. The levels are on
// the heap, and a helper takes each step.
#define PARAMETERS 6
#define LENGTH 48
#include "harness.h"

static void advance(int count, const double *rates, double *levels, double dose) {
  for (int k = 0; k < count; k++) {
    double outflow = rates[k] * levels[k] / (1 + levels[k]);
    levels[k] += dose - outflow;
    dose = outflow;
  }
}

static double loss(const double *rates, const double *measured, int length) {
  int count = length / 8;
  double *levels = calloc(count, sizeof *levels), sum = 0;
  for (int t = 0; t < length; t++) {
    advance(count, rates, levels, 0.2 * measured[0]);
    double error = levels[count - 1] - measured[t];
    sum += error * error;
  }
  free(levels);
  return sum;
}
