/* Checks one derivative mode of `kernel` against finite differences of `kernel` itself.
 * Build with -DMODE_<name>; test_programs.py does so. Exits 0 when every value agrees. */
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 8, M = 4, W = 4, POINTS = 4 }; /* inputs, outputs, directions, test points */

#ifndef STEP
#define STEP 1e-4
#endif
#ifndef TOLERANCE
#define TOLERANCE 1e-7
#endif

void kernel(const double *x, double *y);

extern int enzyme_dup, enzyme_width;
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);

static const double points[POINTS][N] = {
    {0.713, 1.291, 0.437, 1.567, 0.919, 1.103, 0.571, 1.423},
    {1.511, 0.383, 1.217, 0.659, 1.361, 0.823, 1.637, 0.479},
    {0.347, 0.881, 1.459, 1.129, 0.613, 1.663, 0.941, 0.757},
    {1.171, 1.549, 0.797, 0.419, 1.307, 0.541, 1.063, 1.619},
};
static const double directions[W][N] = {
    {0.9, -0.4, 0.3, 0.7, -0.8, 0.2, 0.6, -0.5},
    {-0.3, 0.8, 0.5, -0.6, 0.1, 0.9, -0.7, 0.4},
    {0.2, 0.6, -0.9, 0.4, 0.7, -0.5, 0.3, 0.8},
    {0.5, -0.7, 0.1, 0.9, 0.4, 0.6, -0.2, -0.3},
};
/* Adjoints start here, not at zero: reverse mode must add to them. Outputs start here too. */
static const double PRESET = 0.25;

typedef void function(const double *, double *);
static int failures;

static void expect(const char *what, int point, int index, double got, double want) {
  if (fabs(got - want) / fmax(1.0, fabs(want)) <= TOLERANCE) return; /* false for NaN and infinity */
  if (failures++ < 4)
    printf("%s[%d] at point %d: got %.12g, want %.12g\n", what, index, point, got, want);
}

static void fill(double *values, int count, double value) {
  for (int i = 0; i < count; i++) values[i] = value;
}

/* Fourth-order central difference of f, which has `count` outputs, along `direction`. */
static void slope(function *f, int count, const double *x, const double *direction, double step,
                  double *result) {
  static const double offsets[4] = {-2, -1, 1, 2}, weights[4] = {1, -8, 8, -1};
  fill(result, count, 0);
  for (int k = 0; k < 4; k++) {
    double moved[N], y[N];
    for (int j = 0; j < N; j++) moved[j] = x[j] + offsets[k] * step * direction[j];
    f(moved, y);
    for (int i = 0; i < count; i++) result[i] += weights[k] * y[i] / (12 * step);
  }
}

static void jacobian(const double *x, double step, double columns[N][M]) {
  for (int j = 0; j < N; j++) {
    double unit[N] = {0};
    unit[j] = 1;
    slope(kernel, M, x, unit, step, columns[j]);
  }
}

static void expect_primal(int p, const double *y) {
  double want[M];
  kernel(points[p], want);
  for (int i = 0; i < M; i++) expect("primal y", p, i, y[i], want[i]);
}

static void expect_tangent(int p, const double *direction, const double *dy) {
  double want[M];
  slope(kernel, M, points[p], direction, STEP, want);
  for (int i = 0; i < M; i++) expect("tangent dy", p, i, dy[i], want[i]);
}

static void expect_adjoint(int p, const double *seed, const double *dx, const double *dy) {
  double columns[N][M];
  jacobian(points[p], STEP, columns);
  for (int j = 0; j < N; j++) {
    double want = 0;
    for (int i = 0; i < M; i++) want += seed[i] * columns[j][i];
    expect("adjoint dx", p, j, dx[j] - PRESET, want);
  }
  for (int i = 0; i < M; i++) expect("spent seed dy", p, i, dy[i], 0);
}

/* One lane's buffers, set up for point p and direction w. */
typedef struct {
  double x[N], dx[N], y[M], dy[M];
} lane;

static lane forward_lane(int p, int w) {
  lane l;
  memcpy(l.x, points[p], sizeof l.x);
  memcpy(l.dx, directions[w], sizeof l.dx);
  fill(l.y, M, PRESET);
  fill(l.dy, M, PRESET);
  return l;
}

static lane reverse_lane(int p, int w) {
  lane l = forward_lane(p, w);
  fill(l.dx, N, PRESET);
  memcpy(l.dy, directions[w], sizeof l.dy);
  return l;
}

#if defined(MODE_sanity) /* no AD: is the case itself smooth, repeatable and not constant? */
static void check(int p) {
  double fine[N][M], coarse[N][M], size = 0;
  lane l = forward_lane(p, 0);
  kernel(l.x, l.y);
  expect_primal(p, l.y);
  jacobian(l.x, STEP, fine);
  jacobian(l.x, 2 * STEP, coarse);
  for (int i = 0; i < M; i++) {
    expect("output left unwritten", p, i, l.y[i] == PRESET, 0);
    for (int j = 0; j < N; j++) {
      expect("slope at twice the step", p, j, coarse[j][i], fine[j][i]);
      size += fabs(fine[j][i]);
    }
  }
  expect("Jacobian is not zero", p, 0, size > 1e-2, 1);
}

#elif defined(MODE_forward)
static void check(int p) {
  for (int w = 0; w < W; w++) {
    lane l = forward_lane(p, w);
    __enzyme_fwddiff((void *)kernel, enzyme_dup, l.x, l.dx, enzyme_dup, l.y, l.dy);
    expect_primal(p, l.y);
    expect_tangent(p, directions[w], l.dy);
  }
}

#elif defined(MODE_reverse)
static void check(int p) {
  for (int w = 0; w < W; w++) {
    lane l = reverse_lane(p, w);
    __enzyme_autodiff((void *)kernel, enzyme_dup, l.x, l.dx, enzyme_dup, l.y, l.dy);
    expect_primal(p, l.y);
    expect_adjoint(p, directions[w], l.dx, l.dy);
    for (int j = 0; j < N; j++) expect("input x", p, j, l.x[j], points[p][j]);
  }
}

#elif defined(MODE_split) /* two tapes are alive at once, and are spent oldest first */
static void check(int p) {
  lane l[2];
  void *tape[2];
  for (int k = 0; k < 2; k++) {
    l[k] = reverse_lane((p + k) % POINTS, k);
    fill(l[k].dy, M, 0);
    tape[k] = __enzyme_augmentfwd((void *)kernel, enzyme_dup, l[k].x, l[k].dx, enzyme_dup, l[k].y,
                                  l[k].dy);
    expect_primal((p + k) % POINTS, l[k].y);
  }
  for (int k = 0; k < 2; k++) {
    fill(l[k].x, N, -1); /* the caller may overwrite its inputs between the two halves */
    memcpy(l[k].dy, directions[k], sizeof l[k].dy);
    __enzyme_reverse((void *)kernel, enzyme_dup, l[k].x, l[k].dx, enzyme_dup, l[k].y, l[k].dy,
                     tape[k]);
    expect_adjoint((p + k) % POINTS, directions[k], l[k].dx, l[k].dy);
  }
}

#elif defined(MODE_vector_forward)
static void check(int p) {
  lane l[W];
  for (int w = 0; w < W; w++) l[w] = forward_lane(p, w);
  __enzyme_fwddiff((void *)kernel, enzyme_width, 4, enzyme_dup, l[0].x, l[0].dx, l[1].dx, l[2].dx,
                   l[3].dx, enzyme_dup, l[0].y, l[0].dy, l[1].dy, l[2].dy, l[3].dy);
  expect_primal(p, l[0].y);
  for (int w = 0; w < W; w++) expect_tangent(p, directions[w], l[w].dy);
}

#elif defined(MODE_vector_reverse)
static void check(int p) {
  lane l[W];
  for (int w = 0; w < W; w++) l[w] = reverse_lane(p, w);
  __enzyme_autodiff((void *)kernel, enzyme_width, 4, enzyme_dup, l[0].x, l[0].dx, l[1].dx, l[2].dx,
                    l[3].dx, enzyme_dup, l[0].y, l[0].dy, l[1].dy, l[2].dy, l[3].dy);
  expect_primal(p, l[0].y);
  for (int w = 0; w < W; w++) expect_adjoint(p, directions[w], l[w].dx, l[w].dy);
}

#elif defined(MODE_forward_over_reverse) || defined(MODE_reverse_over_reverse)
static void gradient(const double *x, double *dx) {
  double y[M], dy[M] = {0.9, -0.4, 0.3, 0.7};
  fill(dx, N, 0);
  __enzyme_autodiff((void *)kernel, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

static void check(int p) {
  double x[N], v[N], g[N], product[N] = {0}, want[N];
  memcpy(x, points[p], sizeof x);
  memcpy(v, directions[p], sizeof v);
#ifdef MODE_forward_over_reverse
  __enzyme_fwddiff((void *)gradient, enzyme_dup, x, v, enzyme_dup, g, product);
#else
  __enzyme_autodiff((void *)gradient, enzyme_dup, x, product, enzyme_dup, g, v);
#endif
  slope(gradient, N, points[p], directions[p], STEP, want);
  for (int j = 0; j < N; j++) expect("Hessian times vector", p, j, product[j], want[j]);
}

#else
#error "define MODE_<name>"
#endif

int main(void) {
  for (int p = 0; p < POINTS; p++) check(p);
  if (failures) printf("%d values differ\n", failures);
  return failures != 0;
}
