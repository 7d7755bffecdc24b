// A two-field stencil stepped in time. Its four arrays are parts of one block.

#include "../harness.h"

enum { SIZE = 2000, STEPS = 300, INPUTS = SIZE, DATA = SIZE };

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    double *h = malloc(4 * n * sizeof *h), *q = h + n, *mass = q + n, *momentum = mass + n, loss = 0;
    for (int i = 0; i < n; i++) h[i] = 1 + 0.1 * x[i], q[i] = 0;
    for (int t = 0; t < STEPS; t++) {
        for (int i = 0; i < n - 1; i++) {
            double depth = 0.5 * (h[i] + h[i + 1]), flow = 0.5 * (q[i] + q[i + 1]);
            mass[i] = flow - 0.5 * (h[i + 1] - h[i]);
            momentum[i] = flow * flow / depth + 0.5 * depth * depth - 0.5 * (q[i + 1] - q[i]);
        }
        for (int i = 1; i < n - 1; i++) {
            h[i] -= 0.2 * (mass[i] - mass[i - 1]);
            q[i] -= 0.2 * (momentum[i] - momentum[i - 1]);
        }
    }
    for (int i = 0; i < n; i++) loss += (h[i] - data[i]) * (h[i] - data[i]);
    free(h);
    return loss;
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
