// The cost of steering a reaction and diffusion to a target: a time loop over arrays on the heap.

#define INPUTS 200
#define DATA INPUTS
#include "harness.h"

static double energy(int n, const double *source, const double *target) {
    double *level = malloc(n * sizeof *level), *rate = malloc(n * sizeof *rate), cost = 0;
    for (int i = 0; i < n; i++) level[i] = 0.1 * target[i];
    for (int step = 0; step < n; step++) {
        for (int i = 1; i + 1 < n; i++)
            rate[i] = level[i - 1] - 2 * level[i] + level[i + 1] + source[i] -
                      level[i] * level[i] * level[i];
        for (int i = 1; i + 1 < n; i++) level[i] += 0.02 * rate[i];
    }
    for (int i = 0; i < n; i++) cost += (level[i] - target[i]) * (level[i] - target[i]);
    free(rate);
    free(level);
    return cost;
}
