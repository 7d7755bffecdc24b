// The log determinant by Doolittle's elimination in place. Each entry is final before it is read.

#include "../harness.h"

enum { SIZE = 160, INPUTS = SIZE * SIZE, DATA = 1 };

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    double *a = malloc(n * n * sizeof *a), total = 0;
    for (int i = 0; i < n * n; i++) a[i] = x[i] + (i % (n + 1) ? 0 : n);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            double s = a[i * n + j];
            for (int k = 0; k < (i < j ? i : j); k++) s -= a[i * n + k] * a[k * n + j];
            a[i * n + j] = j < i ? s / a[j * n + j] : s;
        }
        total += log(a[i * n + i]);
    }
    free(a);
    return total;
}

static int n;
static Active x;
static double *data;

static void set_up(void) {
    n = opaque(SIZE);
    x = active("x", INPUTS, 0, 1);
    data = random_array(DATA, 0, 1);
}

static double function(void) { return objective(n, x.value, data); }

static void gradient(void) {
    DIFFERENTIATE((void *)objective,
                  enzyme_const, n, enzyme_dup, x.value, x.shadow, enzyme_const, data);
}
