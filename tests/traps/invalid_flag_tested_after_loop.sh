#!/bin/sh
# A function that tests the floating-point flags after a loop takes the same branch in its gradient as
# in a plain call.
cat > case.c <<'END'
#include <fenv.h>
#include <math.h>
#include <stdio.h>
void __enzyme_autodiff(void *, ...);

double entropy(const double *x, int n) {
    double sum = 0;
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < n; i++) sum += x[i] * log(x[i]);
    return fetestexcept(FE_INVALID) ? 100 * x[0] : sum;
}

int main(int count, char **words) {
    double x[100], dx[100] = {0};
    for (int i = 0; i < 100; i++) x[i] = i == 50 ? -1 : 2;
    __enzyme_autodiff(entropy, x, dx, 99 + count);
    printf("value %g, want 200; got %g %g, want 100 0\n", entropy(x, 99 + count), dx[0], dx[1]);
    return !(dx[0] == 100 && dx[1] == 0);
}
END
gradalog cc -O2 case.c -o case && ./case
