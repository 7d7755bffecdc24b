#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...);

double norm(const double *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i] * x[i];
    return sqrt(sum);
}

int main(void) {
    double x[2] = {3, 4}, dx[2] = {0, 0};
    __enzyme_autodiff(norm, x, dx, 2);
    printf("%g %g\n", dx[0], dx[1]);
}
