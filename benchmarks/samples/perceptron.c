// A network with one hidden layer of rectifiers. Its gradient is as large as its work.
#define LENGTH 9
#define HIDDEN 16
#define PARAMETERS (HIDDEN * (LENGTH + 1))
#include "harness.h"

static double loss(const double *weights, const double *sample, int length) {
  double hidden[HIDDEN], error = -sample[length - 1];
  for (int i = 0; i < HIDDEN; i++) {
    const double *row = weights + i * length;
    double input = -4 * row[length - 1];
    for (int j = 0; j + 1 < length; j++) input += row[j] * sample[j];
    hidden[i] = input > 0 ? input : 0.1 * input;
  }
  for (int i = 0; i < HIDDEN; i++) error += weights[HIDDEN * length + i] * hidden[i];
  return error * error;
}
