// A small optimiser: gradient descent fits a rational curve to a few points. The outer derivative
// tells how the fit depends on the points, so the inner one is called once in each step.

#define INPUTS 8
#define DATA INPUTS
#define OWN_INNER
#include "harness.h"

#ifdef INNER_REVERSE
__attribute__((noinline))  // or the peer's second derivatives are wrong
#endif
static double misfit(int n, const double *p, const double *heights, const double *places) {
    double sum = 0;
    for (int i = 0; i < n; i++) {
        double t = places[i];
        double error = (p[0] + p[1] * t) / (1 + p[2] * p[2] * t * t) - heights[i];
        sum += error * error;
    }
    return sum;
}

static void inner(int n, const double *heights, const double *places, const double *v, double *out) {
    double p[3] = {0.1, 0.2, 0.3};
    for (int step = 0; step < 250 * n; step++) {
        double slope[3] = {0, 0, 0};
#ifdef INNER_REVERSE
        __enzyme_autodiff((void *)misfit, enzyme_const, n, enzyme_dup, p, slope, enzyme_const, heights,
                          enzyme_const, places);
#else
        for (int k = 0; k < 3; k++) {
            double along[3] = {k == 0, k == 1, k == 2};
            slope[k] = __enzyme_fwddiff((void *)misfit, enzyme_const, n, enzyme_dup, p, along,
                                        enzyme_const, heights, enzyme_const, places);
        }
#endif
        for (int k = 0; k < 3; k++) p[k] -= 0.002 * slope[k];
    }
    for (int k = 0; k < 3; k++) out[k] = p[k];
}
