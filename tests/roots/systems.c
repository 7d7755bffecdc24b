// Two systems that are too large to factorise. It takes the solvers' numbers of iterations, checks
// the derivatives against closed forms, and prints the most bytes that a gradient has held.
#include <string.h>

#include "../programs/expect.h"

double __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
extern int enzyme_const;
extern size_t bytes_held, most_bytes_held;

// (shift - Laplacian) u = source on a square, with no matrix. The struct has scratch too.
typedef struct { int side, iterations; double shift, *source, *work; } Grid;

int cells(const Grid *g) { return g->side * g->side; }

static void apply(const Grid *g, const double *u, double *v) {
  for (int i = 0, m = g->side; i < m; i++)
    for (int j = 0, k = i * m; j < m; j++, k++)
      v[k] = (4 + g->shift) * u[k] - (i ? u[k - m] : 0) - (i < m - 1 ? u[k + m] : 0) -
             (j ? u[k - 1] : 0) - (j < m - 1 ? u[k + 1] : 0);
}

void poisson(Grid *g, const double *u, double *r) {
  apply(g, u, g->work);
  for (int k = 0; k < cells(g); k++) r[k] = g->work[k] - g->source[k];
}

static double dot(int n, const double *u, const double *v) {
  double sum = 0;
  for (int k = 0; k < n; k++) sum += u[k] * v[k];
  return sum;
}

// It restarts every 50 iterations, so that it can go on after it has converged.
void conjugate_gradients(Grid *g, double *u) {
  int n = cells(g);
  double *r = malloc(n * sizeof *r), *d = malloc(n * sizeof *d), square = 0;
  for (int i = 0; i < g->iterations; i++) {
    if (i % 50 == 0) poisson(g, u, r), memcpy(d, r, n * sizeof *d), square = dot(n, r, r);
    if (square == 0) break;
    apply(g, d, g->work);
    double step = square / dot(n, d, g->work), before = square;
    for (int k = 0; k < n; k++) u[k] -= step * d[k], r[k] -= step * g->work[k];
    square = dot(n, r, r);
    for (int k = 0; k < n; k++) d[k] = r[k] + square / before * d[k];
  }
  free(r), free(d);
}

static double energy(Grid *g, double *u) {
  conjugate_gradients(g, u);
  return dot(cells(g), u, u);
}

// exp(x[i]) + (i + 1) / n * mean(exp(x)) = p[i], whose Jacobian is dense and not symmetric.
void coupled(int n, const double *x, const double *p, double *r) {
  double *sums = calloc(n + 1, sizeof *sums);
  for (int i = 0; i < n; i++) sums[i + 1] += sums[i] + exp(x[i]) / n;
  for (int i = 0; i < n; i++) r[i] = exp(x[i]) + (i + 1.0) / n * sums[n] - p[i];
  free(sums);
}

static double weight(int n) { return 1 + (n + 1.0) / (2 * n); }

void newton(int n, double *x, const double *p, int iterations) {
  double *r = malloc(n * sizeof *r);
  while (iterations--) {
    coupled(n, x, p, r);
    double mean = 0;
    for (int i = 0; i < n; i++) mean += r[i] / n / weight(n);
    for (int i = 0; i < n; i++) x[i] -= (r[i] - (i + 1.0) / n * mean) / exp(x[i]);
  }
  free(r);
}

enum { N = 300, SIDE = 40, CELLS = SIDE * SIDE };

// The first unknown is log(3 + t - mean(p) / weight / N).
static double first_unknown(double t, int iterations) {
  double x[N] = {0}, p[N];
  for (int i = 0; i < N; i++) p[i] = 3 + t * (i == 0);
  newton(N, x, p, iterations);
  return x[0];
}

static double slope(double t, int iterations) {
  return __enzyme_autodiff(first_unknown, t, iterations);
}

static void check_newton(int iterations) {
  double rate = 1 - 1 / weight(N) / N / N, power = 3 - 3 / weight(N) / N + 0.5 * rate;
  EXPECT(slope(0.5, iterations), rate / power);
  printf("%zu\n", most_bytes_held);
  EXPECT(__enzyme_fwddiff(first_unknown, 0.5, 1.0, iterations), rate / power);
  EXPECT(__enzyme_fwddiff(slope, 0.5, 1.0, iterations), -rate * rate / power / power);
  EXPECT(__enzyme_autodiff(slope, 0.5, iterations), -rate * rate / power / power);
}

// The source is a sum of eigenvectors, each of which is divided by its eigenvalue.
static void check_gradients(int iterations) {
  static double source[CELLS], work[CELLS], u[CELLS], d_source[CELLS], d_work[CELLS], d_u[CELLS];
  static double wanted[CELLS];
  double angle = acos(-1) / (SIDE + 1), wanted_shift = 0;
  for (int a = 1; a < SIDE; a += 3)
    for (int b = 2; b < SIDE; b += 5) {
      double value = 0.5 + 4 - 2 * cos(a * angle) - 2 * cos(b * angle);
      wanted_shift -= 2 * (SIDE + 1.0) * (SIDE + 1.0) / 4 / pow(value, 3);
      for (int k = 0; k < CELLS; k++) {
        double mode = sin(a * angle * (k / SIDE + 1)) * sin(b * angle * (k % SIDE + 1));
        source[k] += mode, wanted[k] += 2 * mode / value / value;
      }
    }
  Grid grid = {SIDE, iterations, 0.5, source, work}, d_grid = {.source = d_source, .work = d_work};
  for (int is_converged = 0; is_converged < 2; is_converged++) {
    __enzyme_autodiff(energy, &grid, &d_grid, u, d_u);
    EXPECT_WITHIN(d_grid.shift, wanted_shift, 1e-11);
    for (int k = 0; k < CELLS; k++) {
      EXPECT_WITHIN(d_source[k], wanted[k], 1e-10);
      EXPECT(d_u[k], 0);
      d_source[k] = 0;
    }
    d_grid.shift = grid.iterations = 0;
  }
  printf("%zu\n", most_bytes_held);
}

int main(int count, char **words) {
  setvbuf(stdout, NULL, _IONBF, 0);
  (strcmp(words[1], "newton") ? check_gradients : check_newton)(atoi(words[2]));
}
