// Functions of which faulty.dl says something wrong, and one of which all that it says is right.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double overruns(int n, const double *a, double *b, const double *gaps, int step, double *out) {
  b[0] *= 2, out[n] = 1;
  for (int i = 0; i < n; i++) out[i] = a[i + 1];
  return gaps[1];
}

double misuses(int n, double *added, double *partly, double *work) {
  for (int i = 0; i < n; i++) added[i] += 1;
  for (int i = 1; i < n; i++) partly[i] = i;
  return work[0];
}

double peeks(int n, const volatile double *x) { return x[n], x[0]; }

double counts(double x) {
  static int calls;
  printf("called\n");
  return x + calls++;
}

void crashes(int n, double *x) { abort(); }

// y = a * x, or its transpose's: a is m by n, in columns. All arguments are as Fortran passes them.
void product(const char *how, const int *m, const int *n, const float *a, const int *lda,
             const float *x, float *y) {
  int is_plain = (*how | 32) == 'n';
  for (int i = 0; i < (is_plain ? *m : *n); i++) y[i] = 0;
  for (int j = 0; j < *n; j++)
    for (int i = 0; i < *m; i++) y[is_plain ? i : j] += a[i + j * *lda] * x[is_plain ? j : i];
}
void product_adjoint(const char *how, const int *m, const int *n, const float *a, float *d_a,
                     const int *lda, const float *x, float *d_x, const float *y, float *d_y) {
  for (int j = 0; j < *n; j++)
    for (int i = 0; i < *m; i++) {
      int in = (*how | 32) == 'n' ? j : i, out = i + j - in;
      d_a[i + j * *lda] += d_y[out] * x[in], d_x[in] += d_y[out] * a[i + j * *lda];
    }
}

double dot(int n, const double *x, const double *y, double scale) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return scale * sum;
}
void dot_tangent(int n, const double *x, double *d_x, const double *y, double *d_y, double scale,
                 double *d_scale, double sum, double *d_sum) {
  *d_sum = (d_x ? dot(n, d_x, y, scale) : 0) + (d_y ? dot(n, x, d_y, scale) : 0);
  if (d_scale) *d_sum += *d_scale * sum;
}
void dot_adjoint(int n, const double *x, double *d_x, const double *y, double *d_y, double scale,
                 double *d_scale, double sum, double *d_sum) {
  for (int i = 0; i < n && d_x; i++) d_x[i] = *d_sum * scale * y[i];
  if (d_scale) *d_scale += *d_sum * sum / scale;
}
double dot_again(int n, const double *x, const double *y, double scale) {
  double sum = 0;
  while (n--) sum += scale * x[n] * y[n];
  return sum;
}

// Only the call shows which options these accept.
enum order { ROWS = 101 };
void roots(int n, double *x, char part, enum order order) {
  if (part != 'U' || order != ROWS) abort();
  while (n--) x[n] = sqrt(x[n]);
}
void all_but_one(int n, double *x, char part, enum order order) { while (--n) x[n] = sqrt(x[n]); }
void calls_roots(double *x) { roots(3, x, 'U', ROWS); }
