// A weighted mean under a softmax, in three passes over a long array.

#include <algorithm>
#include <cmath>

#include "../harness.h"

enum { SIZE = 500000, INPUTS = SIZE, DATA = SIZE };

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    double top = x[0], norm = 0, weighted = 0;
    for (int i = 1; i < n; i++) top = std::max(top, x[i]);
    for (int i = 0; i < n; i++) {
        double weight = std::exp(20 * (x[i] - top));
        norm += weight, weighted += weight * data[i];
    }
    return weighted / norm + top;
}

static int n;
static Active x;
static double *data;

static void set_up(void) {
    n = opaque(SIZE);
    x = active("x", INPUTS, 0, 1);
    x.value[SIZE / 3] = 1.01;  // so that no step of the check moves the maximum elsewhere
    data = random_array(DATA, 0, 1);
}

static double function(void) { return objective(n, x.value, data); }

static void gradient(void) {
    DIFFERENTIATE((void *)objective,
                  enzyme_const, n, enzyme_dup, x.value, x.shadow, enzyme_const, data);
}
