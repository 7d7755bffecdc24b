double model(int n, int steps, const double *x);
#include "check.h"
