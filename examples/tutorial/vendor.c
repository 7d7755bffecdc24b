/* Stands for a library that you have no source of: the tutorial only links to it. */
#include <math.h>

double softplus(double x) { return log1p(exp(x)); }

/* Exponential smoothing. */
void smooth(int n, double rate, const double *x, double *y) {
    for (int i = 0; i < n; i++) y[i] = i ? y[i - 1] + rate * (x[i] - y[i - 1]) : x[0];
}
