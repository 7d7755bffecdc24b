// The solution of a dense linear system whose matrix depends on the inputs, by Gaussian elimination.

#define INPUTS 32
#define OUTPUTS 32
#include "harness.h"

static void model(int n, const double *x, double *solution) {
    double *a = malloc(n * n * sizeof *a), *b = malloc(n * sizeof *b);
    for (int i = 0; i < n; i++) {
        b[i] = x[i];
        for (int j = 0; j < n; j++) a[i * n + j] = x[i] * x[j] / (1 + i + j) + (i == j);
    }
    for (int k = 0; k < n; k++) {
        for (int i = k + 1; i < n; i++) {
            double factor = a[i * n + k] / a[k * n + k];
            for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
            b[i] -= factor * b[k];
        }
    }
    for (int i = n - 1; i >= 0; i--) {
        double rest = b[i];
        for (int j = i + 1; j < n; j++) rest -= a[i * n + j] * b[j];
        b[i] = rest / a[i * n + i];
    }
    for (int i = 0; i < n; i++) solution[i] = b[i];
    free(b);
    free(a);
}
