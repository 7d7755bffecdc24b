// A loop that is redone rounds as its first run did, whatever mode has been set since.
#include <fenv.h>

#include "../expect.h"

void __enzyme_autodiff(void *, ...);

static double model(const double *x, int n) {
    double sum = 0;
    fesetround(FE_UPWARD);
    for (int i = 0; i < n; i++) sum += rint(x[i]) * sin(x[i]) * exp(x[i]) * cos(x[i]);
    fesetround(FE_TONEAREST);
    return sum;
}

int main(void) {
    double x[100], dx[100] = {0};
    volatile int n = 100;
    for (int i = 0; i < n; i++) x[i] = 0.25;
    __enzyme_autodiff(model, x, dx, n);
    EXPECT(dx[7], exp(0.25) * (cos(0.5) + sin(0.5) / 2));
    EXPECT(fegetround(), FE_TONEAREST);
}
