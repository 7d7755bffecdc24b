// Ways to walk through an array. Each function of just `x` and `n` is linear in `x`.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline)) static

double backwards(const double *x, int n) {
  double sum = 0;
  for (int i = n - 1; i >= 0; i--) sum += x[i];
  return sum;
}

double by_columns(const double *x, int n) {
  double sum = 0;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) sum += x[i * n + j];
  return sum;
}

double triangle(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) sum += x[i * n + j];
  return sum;
}

double by_pointer(const double *x, int n) {
  double sum = 0;
  for (const double *end = x + n; x != end; x++) sum += *x;
  return sum;
}

double sometimes(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    if (i % 5) sum += x[i - 1];
  return sum;
}

double recursive(const double *x, int n) {
  return n == 1 ? *x : recursive(x, n / 2) + recursive(x + n / 2, n - n / 2);
}

APART double sum_from_one(const double *x, int n) {
  double sum = 0;
  for (int i = 1; i <= n; i++) sum += x[i];
  return sum;
}
double from_one(const double *x, int n) { return sum_from_one(x - 1, n); }

APART double last_column(const double **rows, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += rows[i][2];
  return sum;
}
double through_rows(const double *x, int n) {
  const double **rows = malloc(n * sizeof *rows);
  for (int i = 0; i < n; i++) rows[i] = x + 3 * i;
  double sum = last_column(rows, n);
  free(rows);
  return sum;
}

double (*table[])(const double *, int) = {backwards, by_pointer};
double through_a_table(const double *x, int n) { return table[n % 2](x, n); }

static const double *kept;
APART double kept_at(int i) { return kept[i]; }
double through_a_static(const double *x, int n) {
  kept = x;
  double last = kept_at(n - 1);
  kept = 0;
  return last;
}

double either(const double *x, int n) {
  static const double zeros[100];
  const double *now = x, *next = zeros;
  double sum = 0;
  for (int i = 0; i < n; i++) {
    const double *old = now;
    sum += now == x ? now[n - 1] : now[99];
    now = next, next = old;
  }
  return sum;
}

double copied(const double *x, int n) {
  double own[20];
  memcpy(own, x, n * sizeof *x);
  return backwards(own, n);
}

double tangled(const double *x, int n) {
  double sum = 0;
  int i = 0;
  if (n % 2) goto odd;
  while (i < n) {
    sum += x[i++];
  odd:
    sum += 2 * x[i++];
  }
  return sum;
}

double in_pairs(const double *x, int n) {
  double sum = 0;
  for (const double *end = x + n; x != end; x += 2) sum += x[0] + x[1];
  return sum;
}

typedef struct { double a, b, c, d; } Four;
__attribute__((noinline)) double ends(Four four) { return four.a + four.d; }
double by_value(const double *x, int n) { return ends(*(const Four *)(x + n - 4)); }

double as_integer(const double *x, int n) {
  return *(const double *)((size_t)x + 8 * (n * n - 133));
}

double until_negative(const double *x, int most) {
  double sum = 0;
  for (int i = 0; i < most && x[i] >= 0; i++) sum += x[i];
  return sum;
}

double optional(const double *x, double *out, int n, int keeps) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    sum += x[i];
    if (keeps) out[i] = sum;
  }
  return sum;
}

typedef struct { double x, y; } Point;
double moment(int n, const Point *p) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += p[i].x * p[i].y;
  return sum;
}

APART void normalise(double *w, int n) {
  double sum = backwards(w, n);
  for (int i = 0; i < n; i++) w[i] /= sum;
}
double first_share(const double *w, int n) {
  normalise((double *)w, n);
  return w[0];
}

double dot_or_norm(const double *x, const double *y, int n) {
  double sum = 0;
  if (x == y)
    for (int i = 0; i < n; i++) sum += pow(x[i], 2);
  else
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}
