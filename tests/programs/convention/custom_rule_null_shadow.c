// A pointer without a shadow reaches a custom rule with null for its shadow.
#include "../expect.h"

typedef struct { double value, tangent; } dual;

extern int enzyme_const;
double __enzyme_fwddiff(void *, ...);

static double weigh(const double *weight, double x) { return *weight * x; }
static dual weigh_rule(const double *weight, const double *d_weight, double x, double dx) {
  return (dual){*weight * x, *weight * dx + (d_weight ? *d_weight * x : 100)};
}
void *__enzyme_register_derivative_weigh[2] = {(void *)weigh, (void *)weigh_rule};

static double doubled(const double *weight, double x) { return 2 * weigh(weight, x); }

int main(void) {
  double weight = 3, tangent = 5;
  EXPECT(__enzyme_fwddiff((void *)doubled, &weight, &tangent, 2.0, 1.0), 2 * 13);
  EXPECT(__enzyme_fwddiff((void *)doubled, enzyme_const, &weight, 2.0, 1.0), 2 * 103);
}
