// The energy of a cluster of atoms, with a soft potential between each pair.

#define INPUTS 600
#define DATA 0
#include "harness.h"

static double energy(int n, const double *x, const double *data) {
    double sum = 0;
    for (int i = 0; i < n / 3; i++)
        for (int j = 0; j < i; j++) {
            double squared = 0.5;
            for (int k = 0; k < 3; k++) {
                double apart = x[3 * i + k] - x[3 * j + k];
                squared += apart * apart;
            }
            double sixth = 1 / (squared * squared * squared);
            sum += sixth * sixth - sixth + 0.1 / sqrt(squared);
        }
    return sum;
}
