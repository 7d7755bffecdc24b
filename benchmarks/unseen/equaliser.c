// The error of an equaliser: a short FIR filter, then a cascade of recursive second-order sections.

#include "../harness.h"

typedef struct {
    double b0, b1, b2, a1, a2;
} Section;

static void convolve(int n, int taps, const double *tap, const double *in, double *out) {
    for (int t = 0; t < n; t++) {
        double sum = 0;
        for (int k = 0; k < taps && k <= t; k++) sum += tap[k] * in[t - k];
        out[t] = sum;
    }
}

// In place, in the transposed direct form II.
static void filter(int n, const Section *section, double *signal) {
    double z1 = 0, z2 = 0;
    for (int t = 0; t < n; t++) {
        double x = signal[t], y = section->b0 * x + z1;
        z1 = section->b1 * x - section->a1 * y + z2;
        z2 = section->b2 * x - section->a2 * y;
        signal[t] = y;
    }
}

static double error(int n, int taps, int sections, const double *tap, const Section *section,
                    const double *input, const double *wanted) {
    double *signal = malloc(n * sizeof(double)), total = 0;
    convolve(n, taps, tap, input, signal);
    for (int s = 0; s < sections; s++) filter(n, &section[s], signal);
    for (int t = 0; t < n; t++) total += (signal[t] - wanted[t]) * (signal[t] - wanted[t]);
    free(signal);
    return total / n;
}

static int n, sections;
static Active taps, coefficients;
static double *input, *wanted;

static void set_up(void) {
    n = opaque(48000);
    sections = opaque(6);
    taps = active("taps", opaque(24), -0.5, 0.5);
    coefficients = active("coefficients", 5 * sections, -0.4, 0.4);
    for (int s = 0; s < sections; s++) coefficients.value[5 * s] += 1;
    input = random_array(n, -1, 1);
    wanted = random_array(n, -1, 1);
}

static double function(void) {
    return error(n, taps.size, sections, taps.value, (Section *)coefficients.value, input, wanted);
}

static void gradient(void) {
    DIFFERENTIATE((void *)error,
                  enzyme_const, n, enzyme_const, taps.size, enzyme_const, sections,
                  enzyme_dup, taps.value, taps.shadow,
                  enzyme_dup, coefficients.value, coefficients.shadow,
                  enzyme_const, input, enzyme_const, wanted);
}
