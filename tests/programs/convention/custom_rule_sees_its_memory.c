// A reverse function sees memory as its call left it, and the caller finds it as the function did.
#include <string.h>

#include "../expect.h"

typedef struct { void *tape; double value; } taped;
typedef struct { const double *data; int n; } view;

extern int enzyme_const;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
taped __enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);

#define RULE(f) void *__enzyme_register_gradient_##f[3] = {f, f##_augment, f##_reverse}

static double norm(const double *t, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += t[i] * t[i];
  return sum;
}
static double norm_augment(const double *t, double *dt, int n) { return norm(t, n); }
static void norm_reverse(const double *t, double *dt, int n, double seed) {
  for (int i = 0; i < n; i++) dt[i] += 2 * t[i] * seed;
}
RULE(norm);

/* Its reverse function reads the input and the output. */
static void cube(const double *x, double *y, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] * x[i] * x[i];
}
static void cube_augment(const double *x, double *dx, double *y, double *dy, int n) { cube(x, y, n); }
static void cube_reverse(const double *x, double *dx, double *y, double *dy, int n) {
  for (int i = 0; i < n; i++) dx[i] += 3 * y[i] / x[i] * dy[i], dy[i] = 0;
}
RULE(cube);

static double first(const view *v) { return v->data[0] * v->data[0]; }
static double first_augment(const view *v, view *dv) { return first(v); }
static void first_reverse(const view *v, view *dv, double seed) {
  ((double *)dv->data)[0] += 2 * v->data[0] * seed;
}
RULE(first);

static double gain;
static double scaled(double x) { return gain * x; }
static double scaled_augment(double x) { return scaled(x); }
static double scaled_reverse(double x, double seed) { return gain * seed; }
RULE(scaled);
static void raise_gain(void) { gain++; }
void *__enzyme_inactivefn_raise_gain = raise_gain;

/* Its tape is a stack of its own. */
static double *stack;
static int top;
static void square(double *x) { *x *= *x; }
static void square_augment(double *x, double *dx) { stack[top++] = *x, square(x); }
static void square_reverse(double *x, double *dx) { *dx *= 2 * stack[--top]; }
RULE(square);

/* Its tape is the pointer. */
static double lazy(const double *t) { return *t * *t; }
static taped lazy_augment(const double *t, double *dt) { return (taped){(void *)t, lazy(t)}; }
static void lazy_reverse(const double *t, double *dt, double seed, void *tape) {
  *dt += 2 * *(double *)tape * seed;
}
RULE(lazy);

static double in_caller(double *x, int n) {
  double sum = 0;
  for (int k = 0; k < n; k++) {
    sum += norm(x, n);
    for (int i = 0; i < n; i++) x[i] *= 2;
  }
  return sum;
}
__attribute__((noinline)) static double freed(double x, int n) {
  double *t = malloc(n * sizeof *t), sum = 0;
  for (int k = 1; k <= n; k++) {
    for (int i = 0; i < n; i++) t[i] = k * x;
    sum += norm(t, n) + lazy(t);
  }
  memset(t, 0, n * sizeof *t);
  sum += norm(t, n);
  free(t);
  return sum;
}
static double slope_of_freed(double x, int n) { return __enzyme_autodiff(freed, x, n); }
static double to_and_fro(double *a, double *b, int n) {
  for (int k = 0; k < n; k++) {
    cube(a, b, n);
    double *other = a;
    a = b, b = other;
  }
  return a[0];
}
static double mixed(double x, int n) {
  double a[1] = {x}, b[1] = {3 * x}, c[1], weights[1] = {n}, sum = 0;
  view v = {a, 1};
  sum += first(&v);
  v.data = b;
  sum += first(&v); /* 10 x^2 */
  for (int k = 0; k < n; k++) cube(a, c, 1), sum += c[0], cube(b, c, 1), sum += c[0]; /* 56 x^3 */
  gain = 1;
  for (int k = 0; k < n; k++) sum += scaled(x), raise_gain(); /* 3 x */
  for (int k = 0; k < n; k++) square(a); /* x^4 */
  cube(weights, b, 1); /* an input without a derivative, whose shadow is written */
  return sum + a[0] + b[0];
}

int main(int count, char **words) {
  int n = 1 + count;
  double x[2] = {1, 2}, dx[2] = {0}, y[2], dy[2] = {0}, room[4];
  __enzyme_autodiff(in_caller, x, dx, n);
  EXPECT(dx[1], 20);
  EXPECT(x[1], 8);

  EXPECT(slope_of_freed(3, n), 90);
  EXPECT(__enzyme_fwddiff(slope_of_freed, 3.0, 1.0, n), 30);
  EXPECT(__enzyme_autodiff(slope_of_freed, 3.0, n), 30);

  x[0] = 2, dx[0] = dx[1] = 0;
  __enzyme_autodiff(to_and_fro, x, dx, y, dy, n);
  EXPECT(dx[0], 9 * 256);
  EXPECT(x[0], 512);

  stack = room;
  EXPECT(__enzyme_autodiff(mixed, 2.0, n), 40 + 56 * 12 + 3 + 32);
  EXPECT(gain, 3);
  EXPECT(top, 0);

  x[1] = 5, dx[1] = 0;
  taped half = __enzyme_augmentfwd(norm, x, dx, n);
  x[1] = 7;
  __enzyme_reverse(norm, x, dx, n, 1.0, half.tape);
  EXPECT(dx[1], 10);
  EXPECT(x[1], 7);
}
