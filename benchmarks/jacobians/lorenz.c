// The flow of the Lorenz-96 system over a short time, by the midpoint method.

#define INPUTS 64
#define OUTPUTS 64
#include "harness.h"

static void rates(int n, const double *x, double *rate) {
    for (int i = 0; i < n; i++) {
        int next = i + 1 < n ? i + 1 : 0, previous = i >= 1 ? i - 1 : n - 1;
        int before = i >= 2 ? i - 2 : i + n - 2;
        rate[i] = (x[next] - x[before]) * x[previous] - x[i] + 4;
    }
}

static void model(int n, const double *start, double *end) {
    double *x = malloc(n * sizeof *x), *middle = malloc(n * sizeof *x), *rate = malloc(n * sizeof *x);
    for (int i = 0; i < n; i++) x[i] = start[i];
    for (int step = 0; step < n; step++) {
        rates(n, x, rate);
        for (int i = 0; i < n; i++) middle[i] = x[i] + 0.005 * rate[i];
        rates(n, middle, rate);
        for (int i = 0; i < n; i++) x[i] += 0.01 * rate[i];
    }
    for (int i = 0; i < n; i++) end[i] = x[i];
    free(rate);
    free(middle);
    free(x);
}
