// Compares the derivatives of `objective(which, x)` with finite differences. Each rank has N inputs
// of its own, and the quantity is the sum of all ranks' results. -DFORWARD and its kin choose
// modes.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CASE static __attribute__((noinline)) double
enum { N = 6, MOST = 8 };

static double objective(int which, const double *x);
extern int enzyme_const, enzyme_dup, enzyme_width;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);

static int rank(void) {
  int own;
  return MPI_Comm_rank(WORLD, &own), own;
}
static int ranks(void) {
  int all;
  return MPI_Comm_size(WORLD, &all), all;
}
static int right(void) { return (rank() + 1) % ranks(); }
static int left(void) { return (rank() + ranks() - 1) % ranks(); }

static void kernel(int which, const double *x, double *y) { *y = objective(which, x); }

static double dot(const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += a[i] * b[i];
  return sum;
}

typedef void Function(int, const double *, double *);
static void slope(Function *f, int outputs, int which, const double *x, const double *v,
                  double *result) {
  static const double offsets[4] = {-2, -1, 1, 2}, weights[4] = {1, -8, 8, -1}, step = 1e-4;
  memset(result, 0, outputs * sizeof *result);
  for (int k = 0; k < 4; k++) {
    double moved[N], y[N];
    for (int i = 0; i < N; i++) moved[i] = x[i] + offsets[k] * step * v[i];
    f(which, moved, y);
    for (int i = 0; i < outputs; i++) result[i] += weights[k] * y[i] / (12 * step);
  }
}

// What is compared is summed over the ranks at the end, since a call of MPI is slow on few cores.
static struct { const char *what; int which; } labels[512];
static double pairs[512][2];
static int noted;
static void note(const char *what, int which, double got, double want) {
  labels[noted].what = what, labels[noted].which = which;
  pairs[noted][0] = got, pairs[noted++][1] = want;
}

#if REVERSE || SECOND
static void gradient(int which, const double *x, double *dx) {
  double y, seed = 1;
  memset(dx, 0, N * sizeof *dx);
  __enzyme_autodiff((void *)kernel, enzyme_const, which, x, dx, &y, &seed);
}
#endif

static void check_case(int which) {
  double x[N], v[N], w[N], value, want, y, d_y[2], g[2][N] = {{0}};
  for (int i = 0; i < N; i++) {
    x[i] = 1 + 0.6 * sin(1.7 * i + 2.3 * rank() + 0.4);
    v[i] = cos(2.9 * i + 1.1 * rank()), w[i] = -2 * v[i];
  }
  kernel(which, x, &value);
  slope(kernel, 1, which, x, v, &want);
#if FORWARD
  __enzyme_fwddiff((void *)kernel, enzyme_const, which, x, v, &y, d_y);
  note("value", which, y, value), note("tangent", which, d_y[0], want);
#endif
#if REVERSE
  gradient(which, x, g[0]);
  note("gradient", which, dot(g[0], v), want);
#endif
#if SPLIT
  d_y[0] = 0;
  void *tape = __enzyme_augmentfwd((void *)kernel, enzyme_const, which, x, g[1], &y, d_y);
  d_y[0] = 1;
  __enzyme_reverse((void *)kernel, enzyme_const, which, x, g[1], &y, d_y, tape);
  note("split value", which, y, value), note("split", which, dot(g[1], v), want);
#endif
#if VECTOR > 1
  __enzyme_fwddiff((void *)kernel, enzyme_width, 2, enzyme_const, which, enzyme_dup, x, v, w,
                   enzyme_dup, &y, d_y, d_y + 1);
  note("first tangent", which, d_y[0], want), note("second tangent", which, d_y[1], -2 * want);
#endif
#if VECTOR
  memset(g, 0, sizeof g), d_y[0] = 1, d_y[1] = 3;
  __enzyme_autodiff((void *)kernel, enzyme_width, 2, enzyme_const, which, enzyme_dup, x, g[0], g[1],
                    enzyme_dup, &y, d_y, d_y + 1);
  note("first lane", which, dot(g[0], v), want), note("second lane", which, dot(g[1], v), 3 * want);
#endif
#if SECOND
  double wanted[N], product[N];
  slope(gradient, N, which, x, v, wanted);
  __enzyme_fwddiff((void *)gradient, enzyme_const, which, x, v, g[0], product);
  note("forward over reverse", which, dot(product, x), dot(wanted, x));
#if SECOND > 1
  memset(product, 0, sizeof product);
  __enzyme_autodiff((void *)gradient, enzyme_const, which, x, product, g[0], v);
  note("reverse over reverse", which, dot(product, x), dot(wanted, x));
#endif
#endif
}

static int check(int cases) {
  int failures = 0;
  for (int which = 0; which < cases; which++) check_case(which);
  MPI_Allreduce(MPI_IN_PLACE, pairs, 2 * noted, MPI_DOUBLE, MPI_SUM, WORLD);
  for (int i = 0; i < noted && !rank(); i++) {
    double got = pairs[i][0], want = pairs[i][1];
    if (fabs(got - want) <= 1e-7 * fmax(1, fabs(want))) continue;
    failures++, printf("case %d: the %s is %.12g, not %.12g\n", labels[i].which, labels[i].what,
                       got, want);
  }
  if (!rank()) printf("%d values, %d wrong\n", noted, failures);
  MPI_Finalize();
  return failures != 0;
}
