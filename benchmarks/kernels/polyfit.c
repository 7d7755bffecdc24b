// Polynomial least squares: half the sum of squared residuals, as a function of the coefficients.

#include "../harness.h"

static double horner(int terms, const double *coefficients, double x) {
    double y = 0;
    for (int k = terms - 1; k >= 0; k--) y = y * x + coefficients[k];
    return y;
}

static double misfit(int terms, int samples, const double *coefficients, const double *xs,
                     const double *ys) {
    double total = 0;
    for (int i = 0; i < samples; i++) {
        double residual = horner(terms, coefficients, xs[i]) - ys[i];
        total += residual * residual;
    }
    return 0.5 * total;
}

static int terms, samples;
static Active coefficients;
static double *xs, *ys;

static void set_up(void) {
    terms = opaque(32);
    samples = opaque(100000);
    coefficients = active("coefficients", terms, -1, 1);
    xs = random_array(samples, -1, 1);
    ys = random_array(samples, -0.1, 0.1);
    for (int i = 0; i < samples; i++) ys[i] += sin(3 * xs[i]);
}

static double function(void) { return misfit(terms, samples, coefficients.value, xs, ys); }

static void gradient(void) {
    DIFFERENTIATE((void *)misfit,
                  enzyme_const, terms, enzyme_const, samples,
                  enzyme_dup, coefficients.value, coefficients.shadow,
                  enzyme_const, xs, enzyme_const, ys);
}
