// log(sum(exp(x))), shifted by the largest entry so that nothing overflows.

#include "../harness.h"

static double maximum(int n, const double *x) {
    double largest = x[0];
    for (int i = 1; i < n; i++)
        if (x[i] > largest) largest = x[i];
    return largest;
}

static double log_sum_exp(int n, const double *x) {
    double largest = maximum(n, x);
    double sum = 0;
    for (int i = 0; i < n; i++) sum += exp(x[i] - largest);
    return largest + log(sum);
}

static int n;
static Active x;

static void set_up(void) {
    n = opaque(500000);
    x = active("x", n, -10, 10);
}

static double function(void) { return log_sum_exp(n, x.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)log_sum_exp, enzyme_const, n, enzyme_dup, x.value, x.shadow);
}
