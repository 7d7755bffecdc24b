// Four dense layers that share their weights, as a function of their input.

#define INPUTS 48
#define OUTPUTS 48
#include "harness.h"

static double weights[INPUTS * INPUTS];

__attribute__((constructor)) static void choose_weights(void) {
    for (int i = 0; i < INPUTS * INPUTS; i++) weights[i] = 0.2 * sin(0.9 * i * i);
}

static void model(int n, const double *input, double *output) {
    double *layer = malloc(n * sizeof *layer), *sums = malloc(n * sizeof *sums);
    for (int i = 0; i < n; i++) layer[i] = input[i];
    for (int depth = 0; depth < n / 12; depth++) {
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int j = 0; j < n; j++) sum += weights[i * n + j] * layer[j];
            sums[i] = sum;
        }
        for (int i = 0; i < n; i++) layer[i] = sums[i] / sqrt(1 + sums[i] * sums[i]);
    }
    for (int i = 0; i < n; i++) output[i] = layer[i];
    free(sums);
    free(layer);
}
