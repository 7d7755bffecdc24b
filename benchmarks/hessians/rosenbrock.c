// The chained Rosenbrock function: one cheap loop, whose neighbouring terms share an input.

#define INPUTS 20000
#define DATA 0
#include "harness.h"

static double energy(int n, const double *x, const double *data) {
    double sum = 0;
    for (int i = 0; i + 1 < n; i++) {
        double valley = x[i + 1] - x[i] * x[i], offset = 1 - x[i];
        sum += 100 * valley * valley + offset * offset;
    }
    return sum;
}
