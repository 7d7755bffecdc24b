// Under enzyme_runtime_activity, a pointer that is passed as its own shadow has no derivative.
#include "../expect.h"

extern int enzyme_runtime_activity;
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

static double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1]; }

int main(void) {
  double a[2] = {1, 2}, da[2] = {0}, b[2] = {3, 4}, db[2] = {0};
  for (int active = 0; active < 2; active++) {
    __enzyme_autodiff((void *)dot, enzyme_runtime_activity, a, da, b, active ? db : b);
    for (int i = 0; i < 2; i++) {
      EXPECT(b[i], 3 + i);
      EXPECT(da[i], (1 + active) * b[i]);
      EXPECT(db[i], active * a[i]);
    }
  }
  double direction[2] = {1, 10};
  EXPECT(__enzyme_fwddiff((void *)dot, enzyme_runtime_activity, a, direction, b, b), 43);
}
