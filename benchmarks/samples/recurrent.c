// A small recurrent network that predicts the next element of one sequence.
#define UNITS 4
#define PARAMETERS (UNITS * (UNITS + 2))
#define LENGTH 32
#include "harness.h"

static double loss(const double *weights, const double *sequence, int length) {
  double state[UNITS] = {0}, next[UNITS], sum = 0;
  for (int t = 0; t + 1 < length; t++) {
    double error = -sequence[t + 1];
    for (int i = 0; i < UNITS; i++) {
      const double *row = weights + i * (UNITS + 2);
      double input = row[UNITS] * sequence[t];
      for (int j = 0; j < UNITS; j++) input += row[j] * state[j];
      next[i] = input / (1 + fabs(input));
      error += row[UNITS + 1] * next[i];
    }
    for (int i = 0; i < UNITS; i++) state[i] = next[i];
    sum += error * error;
  }
  return sum;
}
