// A Hessian by vector forward mode over a gradient; both halves of split mode at width 2; a struct
// that is returned in memory; and a custom rule, which is called once for each lane.
#include <string.h>

#include "../expect.h"

typedef struct { double v[3]; } three;
typedef struct { double first, second; } two;
typedef struct { three lanes[2]; } six;

extern int enzyme_width, enzyme_const, enzyme_dup, enzyme_dupv;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
six __enzyme_fwddiff_six(void *, ...);
two __enzyme_fwddiff_two(void *, ...);

static double chain(const double *x, int n) {
  double *squares = malloc(n * sizeof *squares), total = 0;
  for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];
  for (int i = 1; i < n; i++) total += squares[i - 1] * x[i];
  free(squares);
  return total;
}

static void gradient(const double *x, double *g, int n) {
  memset(g, 0, n * sizeof *g);
  __enzyme_autodiff((void *)chain, x, g, n);
}

static void scale(double *x) { x[0] *= x[1]; }
static three powers(double x) { return (three){{x, x * x, x * x * x}}; }

double halve(double x) { return x / 2; }
two halve_forward(double x, double d) { return (two){x / 2, 10 * d}; }
void *__enzyme_register_derivative_halve[] = {(void *)halve, (void *)halve_forward};
static double through_rule(double x) { return x * halve(x); }

int main(int count, char **words) {
  double x[3] = {2, 3, 5}, g[3], unit[3][3] = {{1}, {0, 1}, {0, 0, 1}}, hessian[3][3];
  double want[3][3] = {{6, 4, 0}, {4, 10, 6}, {0, 6, 0}};
  __enzyme_fwddiff((void *)gradient, enzyme_width, 3, enzyme_dupv, sizeof unit[0], x, unit[0],
                   enzyme_dupv, sizeof hessian[0], g, hessian[0], count + 2);
  for (int i = 0; i < 9; i++) EXPECT(hessian[i / 3][i % 3], want[i / 3][i % 3]);

  double one[2] = {0}, other[2] = {0};
  void *tape = __enzyme_augmentfwd((void *)scale, enzyme_width, 2, x, one, other);
  one[0] = 1, other[0] = -2;
  __enzyme_reverse((void *)scale, enzyme_width, 2, x, one, other, tape);
  EXPECT(one[0], 3), EXPECT(one[1], 2), EXPECT(other[0], -6), EXPECT(other[1], -4);

  six slopes = __enzyme_fwddiff_six((void *)powers, enzyme_width, 2, 2.0, 1.0, 3.0);
  EXPECT(slopes.lanes[0].v[2], 12), EXPECT(slopes.lanes[1].v[1], 12);

  two ruled = __enzyme_fwddiff_two((void *)through_rule, enzyme_width, 2, 4.0, 1.0, 2.0);
  EXPECT(ruled.first, 42), EXPECT(ruled.second, 84);
}
