// The root of x^3 = a b, in every mode. With no argument it checks them; with one it must stop.
#include <string.h>

#include "../programs/expect.h"

typedef struct { double first, second; } Pair;
typedef struct { void *tape; double value; } Taped;
double __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
Pair __enzyme_autodiff_pair(void *, ...), __enzyme_fwddiff_pair(void *, ...);
Pair __enzyme_batch(void *, ...), __enzyme_reverse(void *, ...);
Taped __enzyme_augmentfwd(void *, ...);
extern int enzyme_const, enzyme_width;

double library_root(double high, double b, double a);
double cubic(double x, double a, double b) { return x * x * x - a * b; }

// It starts from its last result, so a second call takes no step.
static double last = 1;
static int most_steps = 200, steps;
double cube_root(double a, double b) {
  double x = last;
  for (steps = 0; steps < most_steps && fabs(cubic(x, a, b)) > 1e-15 * a * b; steps++)
    x -= cubic(x, a, b) / (3 * x * x);
  return last = x;
}

static double both(double a, double b) { return cube_root(a, b) + a * library_root(9 + a, b, a); }
static double one(double a) { return cube_root(a, 4); }
static double slope(double a) { return __enzyme_autodiff(one, a); }
static double curvature(double a) { return __enzyme_fwddiff(slope, a, 1.0); }

static void expect_gradient(Pair found) {
  EXPECT(found.first, 3 * 2 / 6.0 + 2);
  EXPECT(found.second, 3 * 2 / 12.0);
}

int main(int count, char **words) {
  if (count > 1) {
    most_steps = strcmp(words[1], "unconverged") ? 60 : 1;
    printf("%g\n", slope(most_steps == 1 ? 2 : 0));
    return 0;
  }
  expect_gradient(__enzyme_autodiff_pair(both, 2.0, 4.0));
  expect_gradient(__enzyme_autodiff_pair(both, 2.0, 4.0));
  EXPECT(steps, 0);
  expect_gradient(__enzyme_fwddiff_pair(both, enzyme_width, 2, 2.0, 1.0, 0.0, 4.0, 0.0, 1.0));
  Taped taped = __enzyme_augmentfwd(both, 2.0, 4.0);
  EXPECT(taped.value, 6);
  EXPECT(cube_root(9, 3), 3);
  expect_gradient(__enzyme_reverse(both, 2.0, 4.0, 1.0, taped.tape));

  Pair slopes = __enzyme_batch(slope, enzyme_width, 2, 2.0, 16.0);
  EXPECT(slopes.first, 2 / 6.0);
  EXPECT(slopes.second, 4 / 48.0);
  EXPECT(curvature(2), -2 / 9.0 * 2 / 4);
  EXPECT(__enzyme_autodiff(curvature, 2.0), 10 / 27.0 * 2 / 8);
}
