/* Stands for a library that you have no source of: the tutorial only links to it. */
#include <math.h>

double softplus(double x) { return log1p(exp(x)); }
