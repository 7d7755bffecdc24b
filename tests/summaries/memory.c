// Summarised calls on memory of every sort, each against a twin in plain C.
#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#include "../programs/expect.h"
#include "bodies.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

static const double matrix[4] = {1, 2, 3, 4};
static double global[2];

// A work array without a shadow, a global, and a pointer that may or may not have a shadow.
static double through(double p, double *work, int which) {
  double own[2] = {p, p * p}, out[2];
  apply(2, matrix, 2, which ? own : matrix, work);
  apply(2, matrix, 2, work, global);
  cblas_daxpy(2, p, global, 1, work, 1);
  apply(2, matrix, 2, work, out);
  return out[0] * own[0];
}

static double through_twin(double p, int which) {
  double x = which ? p : 1, y = which ? p * p : 2, u = x + 3 * y, v = 2 * x + 4 * y;
  return (u + p * (u + 3 * v) + 3 * (v + p * (2 * u + 4 * v))) * p;
}

// The input is freed, and its block used again, before the reverse sweep.
static double freed(double p) {
  double sum = 0;
  for (int round = 1; round <= 3; round++) {
    double *x = malloc(2 * sizeof *x);
    x[0] = p * round, x[1] = sum;
    sum = cblas_ddot(2, x, 1, x, 1);
    free(x);
  }
  return sum;
}

static double freed_twin(double p) {
  double sum = 0;
  for (int round = 1; round <= 3; round++) sum = p * round * p * round + sum * sum;
  return sum;
}

// A custom rule that calls BLAS, and whose input BLAS overwrites.
double squares(const double *x) { return cblas_ddot(2, x, 1, x, 1); }
double squares_augment(const double *x, double *d_x) { return cblas_ddot(2, x, 1, x, 1); }
void squares_reverse(const double *x, double *d_x, double seed) { cblas_daxpy(2, 2 * seed, x, 1, d_x, 1); }
void *__enzyme_register_gradient_squares[] = {squares, squares_augment, squares_reverse};

static double ruled(double *x) {
  double first = squares(x);
  cblas_daxpy(2, 1, matrix, 1, x, 1);
  return first * squares(x);
}

// A zero seed stays zero against an infinity.
static double first_row(const double *x) {
  double a[4] = {2, INFINITY, 3, NAN}, y[2];
  cblas_dgemv(CblasColMajor, CblasNoTrans, 2, 2, 1, a, 2, x, 1, 0, y, 1);
  return y[0];
}

static double amplified(double x, struct gain *gain) { return amplify(gain, x) * amplify(gain, x); }

// The output is the input, and the length is negative if it is taken to have a sign.
static double squared(double p) {
  double x[200];
  for (int i = 0; i < 200; i++) x[i] = p + i;
  multiply(200, x, x);
  return x[199];
}

static double cleared(double p) {
  double y[2] = {NAN, INFINITY};
  cblas_dscal(2, 0, y, 1);
  cblas_daxpy(2, p, matrix, 1, y, 1);
  cblas_daxpy(2, p, y, 1, y, 1);
  return y[0] * y[1];
}

static double consumed(double p) { return consume(&p, &p); }

// The two outputs share elements only if the distance is even and below 6.
static double exchanged(double p, int distance) {
  double x[12];
  for (int i = 0; i < 12; i++) x[i] = i * p;
  exchange(3, 2, x, x + distance);
  return x[0];
}

int main(int count, char **words) {
  for (int distance = count > 1 ? atoi(words[1]) : 1; distance < 7; distance += distance < 5 ? 2 : 1)
    EXPECT(__enzyme_autodiff(exchanged, 1.0, distance), distance);
  EXPECT(__enzyme_fwddiff(consumed, 3.0, 1.0), 6);
  EXPECT(__enzyme_autodiff(squared, 1.0), 400);
  EXPECT(__enzyme_fwddiff(squared, 1.0, 1.0), 400);
  EXPECT(__enzyme_autodiff(cleared, 1.0), 24);

  double work[2];
  for (int which = 0; which < 2; which++) {
    double want = __enzyme_autodiff(through_twin, 0.7, which);
    EXPECT(__enzyme_autodiff(through, 0.7, enzyme_const, work, which), want);
    EXPECT(__enzyme_fwddiff(through, 0.7, 1.0, enzyme_const, work, which), want);
  }
  EXPECT(__enzyme_autodiff(freed, 0.7), __enzyme_autodiff(freed_twin, 0.7));

  double x[2] = {1, 2}, d_x[2] = {0};
  __enzyme_autodiff(ruled, x, d_x);
  EXPECT(d_x[0], 2 * 20 + 5 * 4);
  EXPECT(d_x[1], 4 * 20 + 5 * 8);
  EXPECT(x[1], 4);

  d_x[0] = d_x[1] = 0;
  __enzyme_autodiff(first_row, x, d_x);
  EXPECT(d_x[0], 2);
  EXPECT(d_x[1], 3);

  double factor = 3;
  EXPECT(__enzyme_autodiff(amplified, 2.0, enzyme_const, &factor), 36);
}
