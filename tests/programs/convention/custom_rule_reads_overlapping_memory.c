// A later call overwrites, by another way, what a reverse function reads.
#include <stdlib.h>
double __enzyme_autodiff(void *, ...);
extern int enzyme_const;
#define APART __attribute__((noinline))

APART double scale(double v, const double *w) { return v * w[0] * w[1]; }
struct result { void *tape; double value; };
struct result augment(double v, const double *w, double *dw) {
  return (struct result){0, v * w[0] * w[1]};
}
double reverse(double v, const double *w, double *dw, double seed, void *tape) {
  return seed * w[0] * w[1];
}
void *__enzyme_register_gradient_scale[] = {scale, augment, reverse};

APART __attribute__((annotate("enzyme_inactive"))) void refill(double *p) { *p = 100; }
double *scratch;

double through_argument(double v, double *w, double *other) {
  double y = scale(v, w);
  refill(other);
  return y;
}

double through_global(double v, double *w) {
  double y = scale(v, w);
  refill(scratch);
  return y;
}

double named[2] = {2, 3};
APART __attribute__((annotate("enzyme_inactive"))) void refill_named(void) { named[1] = 100; }

double through_name(double v, double *w) {
  double y = scale(v, w);
  refill_named();
  return y;
}

int main(void) {
  double *w = malloc(16), *volatile hidden = named;
  for (int at = 0; at < 2; at++) {
    w[0] = 2, w[1] = 3;
    double slope = __enzyme_autodiff(through_argument, 1.0, enzyme_const, w, enzyme_const, w + at);
    if (slope != 6 || w[at] != 100) return 3;
  }
  w[0] = 2, w[1] = 3, scratch = w;
  if (__enzyme_autodiff(through_global, 1.0, enzyme_const, w) != 6 || w[0] != 100) return 2;
  free(w);
  return __enzyme_autodiff(through_name, 1.0, enzyme_const, hidden) != 6 || named[1] != 100;
}
