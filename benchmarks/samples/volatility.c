// How badly a GARCH model fits one series of returns.
#define PARAMETERS 4
#define LENGTH 100
#include "harness.h"

static double loss(const double *p, const double *returns, int length) {
  double variance = 1, sum = 0;
  for (int t = 0; t < length; t++) {
    double shock = returns[t] - p[0];
    sum += shock * shock / variance + sqrt(variance);
    variance = p[1] + p[2] * shock * shock + p[3] * variance;
  }
  return sum;
}
