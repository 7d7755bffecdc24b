// A small dense matrix times a state, many steps in a row.

#include "../harness.h"

enum { SIZE = 6000, D = 20, INPUTS = D * D + D, DATA = SIZE };

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    double state[D] = {0}, moved[D], loss = 0;
    for (int t = 0; t < n; t++) {
        for (int i = 0; i < D; i++) {
            double s = x[D * D + i] * data[t];
            for (int j = 0; j < D; j++) s += x[i * D + j] * state[j];
            moved[i] = s;
        }
        for (int i = 0; i < D; i++) state[i] = moved[i] / D;
        loss += (state[0] - data[t]) * (state[0] - data[t]);
    }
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
