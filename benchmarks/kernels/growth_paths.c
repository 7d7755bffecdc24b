// Many paths of compounding growth. Nearly all of the time is in exp.

#include "../harness.h"

enum { SIZE = 2000, STEPS = 200, INPUTS = 2 * STEPS, DATA = SIZE * STEPS };

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    double mean = 0;
    for (int path = 0; path < n; path++) {
        double level = 1, average = 0;
        for (int t = 0; t < STEPS; t++) {
            level *= exp(0.001 * x[t] + 0.1 * x[STEPS + t] * (data[path * STEPS + t] - 0.5));
            average += level / STEPS;
        }
        mean += average * average / n;
    }
    return mean;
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
