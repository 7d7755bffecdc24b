// A batch of gradients that need a tape, derivatives of a batch, and a batch of batches.
#include "../programs/expect.h"

typedef struct { double lane[6]; } six;
typedef struct { double lane[2]; } two;

extern int enzyme_width, enzyme_scalar, enzyme_vector;
six __enzyme_batch_six(void *, ...);
two __enzyme_batch_two(void *, ...);
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

static double fold(double x, int n) {
  for (int i = 0; i < n; i++) x = x > 0.5 ? sqrt(x) - 0.4 * x * x : 1.7 * x * x + 0.3;
  return x;
}

static double slope(double x, int n) { return __enzyme_autodiff(fold, x, n); }
static double slope_or_zero(double x, int n) { return x < 0.6 ? slope(x, n) : 0; }

static double product(double x) {
  two both = __enzyme_batch_two(fold, enzyme_width, 2, x, 2 * x, 3, 4);
  return both.lane[0] * both.lane[1];
}

int main(void) {
  double x[6] = {0.1, 0.9, 0.45, 0.7, 0.2, 0.55};
  int n[6] = {9, 0, 30, 4, 17, 2};
#define ALL(a) a[0], a[1], a[2], a[3], a[4], a[5]
  six got = __enzyme_batch_six(slope, enzyme_width, 6, ALL(x), ALL(n));
  for (int i = 0; i < 6; i++) EXPECT(got.lane[i] == slope(x[i], n[i]), 1);
  got = __enzyme_batch_six(slope_or_zero, enzyme_width, 6, ALL(x), ALL(n));
  for (int i = 0; i < 6; i++) EXPECT(got.lane[i] == slope_or_zero(x[i], n[i]), 1);

  double want = slope(0.3, 3) * fold(0.6, 4) + fold(0.3, 3) * 2 * slope(0.6, 4);
  EXPECT(__enzyme_autodiff(product, 0.3), want);
  EXPECT(__enzyme_fwddiff(product, 0.3, 1.0), want);

  got = __enzyme_batch_six(product, enzyme_width, 6, ALL(x));
  for (int i = 0; i < 6; i++) EXPECT(got.lane[i] == fold(x[i], 3) * fold(2 * x[i], 4), 1);
}
