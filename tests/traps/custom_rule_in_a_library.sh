#!/bin/sh
# Rules whose functions have no bodies see their memory too, in containers and under a tape budget.
cat > library.c <<'END'
void square(const double *x, double *y) { *y = *x * *x; }
void square_augment(const double *x, double *dx, double *y, double *dy) { square(x, y); }
void square_reverse(const double *x, double *dx, double *y, double *dy) { *dx += 2 * *x * *dy, *dy = 0; }
double norm(const double *x) { return *x * *x; }
END
cat > main.cpp <<'END'
#include <cstdio>
#include <vector>
double __enzyme_autodiff(void *, ...);
extern "C" {
void square(const double *x, double *y);
void square_augment(const double *, double *, double *, double *);
void square_reverse(const double *, double *, double *, double *);
double norm(const double *x);
}
static double norm_augment(const double *x, double *dx) { return norm(x); }
static void norm_reverse(const double *x, double *dx, double seed) { *dx += 2 * *x * seed; }
using array = std::vector<double>;
static double last(const array &v) { return v.back() * v.back(); }
static double last_augment(const array &v, array &dv) { return last(v); }
static void last_reverse(const array &v, array &dv, double seed) { dv[v.size() - 1] += 2 * v.back() * seed; }
#define RULE(f) void *__enzyme_register_gradient_##f[3] = {(void *)f, (void *)f##_augment, (void *)f##_reverse}
RULE(square); RULE(norm); RULE(last);

static double powers(double x, int n) {
  double a = x, b;
  for (int k = 0; k < n; k++) square(&a, &b), square(&b, &a);
  return a;
}
static void twice(double *x, double *y, int n) {
  *y = norm(x) + norm(x);
  for (int k = 0; k < 50 * n; k++) *x = *x * 0.5 + 1;
}
static double growing(double x, int n) {
  array v(1, x);
  double sum = 0;
  for (int k = 2; k <= 2 * n; k++) sum += last(v), v.push_back(k * x);
  return sum;
}

int main(int count, char **) {
  double x = 3, dx = 0, y, dy = 1;
  __enzyme_autodiff((void *)twice, &x, &dx, &y, &dy, 1 + count);
  double a = __enzyme_autodiff((void *)powers, 2.0, 1 + count);
  double b = __enzyme_autodiff((void *)growing, 2.0, 1 + count);
  printf("%g %g %g %g\n", dx, x, a, b);
  return !(dx > 12 - 1e-9 && dx < 12 + 1e-9 && x == 2 && a == 16 * 32768 && b == 56);
}
END
$CC -c library.c && gradalog cc -O2 --tape-budget 1M main.cpp library.o -o main && ./main
