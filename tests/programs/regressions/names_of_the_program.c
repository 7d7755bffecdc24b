// A program's names may be those of POSIX's functions, and may start as a marker's does.
#include "../expect.h"

double __enzyme_autodiff(void *, ...);

double enzyme_level = 3;
void write(double *cell) { *cell *= *cell; }

static double model(double x) { return write(&x), x; }

int main(void) { EXPECT(__enzyme_autodiff(model, enzyme_level), 6); }
