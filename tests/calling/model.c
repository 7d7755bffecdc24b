#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

double energy(const double *x, double a, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a * x[i] * x[i] * x[i];
  return sum + x[0] * x[n - 1];
}

// The same, with its input not marked const, and with scratch.
double staged(int n, double *x, double *work) {
  for (int i = 0; i < n; i++) work[i] = x[i] * x[i];
  double sum = 0;
  for (int i = 0; i < n; i++) sum += work[i] * x[i];
  return sum;
}

void waves(const double *p, const double *t, double *y, int m) {
  for (int i = 0; i < m; i++) y[i] = p[0] * sin(p[1] * t[i]);
}

// Few results of many arguments.
void moments(const double *x, double *out, double *work, int n) {
  out[0] = out[1] = 0;
  for (int i = 0; i < n; i++) work[i] = x[i] * x[i];
  for (int i = 0; i < n; i++) out[0] += work[i], out[1] += work[i] * x[i];
}

void square_in_place(double *x, int n) {
  for (int i = 0; i < n; i++) x[i] *= x[i];
}

void shift(const double *from, double *to, int n) {
  for (int i = 0; i < n; i++) to[i] = from[i];
}

void shift_apart(const double *restrict from, double *restrict to, int n) { shift(from, to, n); }

double dot(const double *x, const double *y, size_t n) {
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

double halvings(double x, double limit) {
  while (x > limit) x = x / 2 + 0.01 * sin(x);
  return x * x;
}

float single(const float *x, float a) { return a * x[0] * x[1]; }

double gather(const double *x, const int32_t *index, uint8_t count, bool negated) {
  double product = 1;
  for (int i = 0; i < count; i++) product *= x[index[i]];
  return negated ? -product : product;
}

double trace(int n, const double a[n][n]) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i][i] * a[0][i];
  return sum;
}

double corner(const double (*points)[3], int n) { return points[n - 1][2]; }

struct spring {
  float damping;
  double rest[2];
  struct { int count; const double *weights; } load;
};

double spring_energy(const struct spring *s, double x) {
  double sum = s->damping * (x - s->rest[0]) * (x - s->rest[1]);
  for (int i = 0; i < s->load.count; i++) sum += s->load.weights[i] * x;
  return sum;
}

double checked_log(double x) {
  assert(x > 0);
  return log(x);
}

double quits(double x) {
  if (x < 0) exit(3);
  if (x > 9) abort();
  return x * x;
}

unsigned largest(void) { return 4000000000u; }
bool is_small(double x) { return x < 1; }
double greet(void *anything) { return anything != 0; }
