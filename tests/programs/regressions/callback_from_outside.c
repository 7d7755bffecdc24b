// The function to integrate is chosen outside the request, as an argument and in a struct.
#include <math.h>
#include <stdlib.h>

extern int enzyme_const, enzyme_dup;
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

typedef struct { double (*shape)(double); double gain; void *(*get)(size_t); } model;

static double cube(double v) { return v * v * v; }
static double apply(double (*f)(double), double x) { return x * f(x); }
static double run(const model *m, double x) { return m->gain * m->shape(x); }

int main(int count, char **words) {
  double (*f)(double) = count > 5 ? sin : cube, (*g)(double) = count > 5 ? cube : sin;
  model m = {g, 3, malloc}, dm = {g, 0, malloc};
  (void)words;
  return !(fabs(__enzyme_autodiff((void *)apply, enzyme_const, f, 2.0) - 32) < 1e-12 &&
           fabs(__enzyme_fwddiff((void *)run, enzyme_const, &m, 2.0, 1.0) - 3 * cos(2)) < 1e-12 &&
           fabs(__enzyme_autodiff((void *)run, enzyme_dup, &m, &dm, 2.0) - 3 * cos(2)) < 1e-12 &&
           fabs(dm.gain - sin(2)) < 1e-12 &&
           fabs(__enzyme_autodiff((void *)sin, 0.5) - cos(0.5)) < 1e-12);
}
