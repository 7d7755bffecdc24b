// A library that the tests build with a plain compiler, so that gradalog sees no body.
#include <math.h>

// y[i] = tanh(gain * x[i * step]) * x[(n - 1 - i) * step], and the sum of those. y may be x.
double squash(int n, double gain, const double *x, int step, double *y, double *work) {
  double sum = 0;
  for (int i = 0; i < n; i++) work[i] = tanh(gain * x[i * step]) * x[(n - 1 - i) * step];
  for (int i = 0; i < n; i++) sum += y[i] = work[i];
  return sum;
}

// As Fortran passes it: each element of the first *n is multiplied by the one before.
void chain_(int *n, double *x) {
  for (int i = 1; i < *n; i++) x[i] *= x[i - 1];
  *n = 0;
}

void noise(double *x, long n) {
  for (long i = 0; i < n; i++) x[i] = 0.25 * i;
}

// y = A x for a matrix in columns.
void apply(int n, const double *a, int distance, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    y[i] = 0;
    for (int j = 0; j < n; j++) y[i] += a[i + j * distance] * x[j];
  }
}

int reports;
double report(double x) { return reports++, 2 * x; }

struct gain { double factor; };
double amplify(const struct gain *gain, double x) { return gain->factor * x; }
void set_gain(struct gain *gain, double factor) { gain->factor = factor; }

// y[i] *= x[i], where y may be x.
void multiply(unsigned char n, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] *= x[i];
}

void exchange(int n, int step, double *x, double *y) {
  for (int i = 0; i < n * step; i += step) {
    double kept = x[i];
    x[i] = y[i], y[i] = kept;
  }
}

// work may be x.
double consume(const double *x, double *work) {
  double square = *x * *x;
  return *work = 0, square;
}
