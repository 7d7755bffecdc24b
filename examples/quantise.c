#include <math.h>

/* Flat almost everywhere, so its true derivative is of no use for training a weight. */
double quantise(double x) { return round(4 * x) / 4; }

double loss(double weight) {
    double error = quantise(weight) - 1;
    return error * error;
}
