// LAPACK where it fails, repeats values or is asked for a size. Without an argument, this checks
// the results that exist. With the name of a function that has none, it must stop.
#include <lapacke.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

enum { JITTER, DETERMINANT, SPECTRUM, LARGEST, ROTATED, QUERY, NOT_A_NUMBER, LOGARITHM, VECTOR,
       UNFINISHED, ILLEGAL, TAU, NILPOTENT, CASES };

// It uses only the values, or only a vector.
static inline __attribute__((always_inline)) double spectral(const double *x, int is_vector) {
  double a[9], w[3];
  memcpy(a, x, sizeof a);
  LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'L', 3, a, 3, w);
  return is_vector ? a[6] * a[7] : exp(w[0]) + exp(w[1]) + exp(w[2]);
}

static double f(int which, const double *x) {
  double a[9], w[3], b[3] = {1, 2, 3}, work[64];
  int pivots[3];
  memcpy(a, x, sizeof a);
  switch (which) {
    case JITTER:
    case UNFINISHED:
      for (int shift = 1; LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 3, a, 3) && !which; shift *= 2)
        for (int i = 0; i < 9; i++) a[i] = x[i] + (i % 4 ? 0 : shift + 0.5);
      return a[5] * a[8];
    case SPECTRUM: return spectral(x, 0);
    case LARGEST: return spectral(x, 1);
    case DETERMINANT:
    case NILPOTENT:
    case ILLEGAL:
      return LAPACKE_dgesv(LAPACK_COL_MAJOR, 3, 1, a, which == ILLEGAL ? 2 : 3, pivots, b, 3) > 0
                 ? a[0] * a[4] * a[8] * (pivots[0] == 1 ? 1 : -1) * (pivots[1] == 2 ? 1 : -1)
                 : b[0];
    case ROTATED:
    case TAU:
      LAPACKE_dgeqrf(LAPACK_COL_MAJOR, 3, 3, a, 3, w);
      if (which == TAU) return w[0];
      LAPACKE_dorgqr(LAPACK_COL_MAJOR, 3, 3, 3, a, 3, w);
      return a[0] * a[1] + a[4] * a[5];
    case QUERY:
      LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, 3, 3, a, 3, w, work, -1);
      return a[1] * work[0];
    case NOT_A_NUMBER:
      b[1] = NAN;
      return a[1] * LAPACKE_dgesv(LAPACK_COL_MAJOR, 3, 1, a, 3, pivots, b, 3);
  }
  LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'L', 3, a, 3, w);
  if (which == VECTOR) return a[0] + a[1] + a[2];
  double sum = 0;
  for (int k = 0; k < 3; k++) sum += log(w[k]) * a[3 * k + 1] * a[3 * k];
  return sum;
}

static const double INDEFINITE[] = {1, 2, 0, 2, 1, 1, 0, 1, -1};
static const double SINGULAR[] = {1, 2, 0, 2, 4, 1, 3, 6, 5};
static const double SHIFT[] = {0, 0, 0, 1, 0, 0, 0, 1, 0};
static const double TWICE[] = {2, 1, 1, 1, 2, 1, 1, 1, 2};
static const double IDENTITY[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};

static const double *point_of(int which) {
  if (which == JITTER || which == UNFINISHED) return INDEFINITE;
  if (which == DETERMINANT) return SINGULAR;
  if (which == NILPOTENT) return SHIFT;
  return which == ROTATED || which == TAU || which == LOGARITHM ? IDENTITY : TWICE;
}

static double expected(int which, int i) {
  if (which == DETERMINANT) return (double[]){14, -7, 0, -10, 5, 0, 2, -1, 0}[i];
  double up[9], down[9];
  memcpy(up, point_of(which), sizeof up), memcpy(down, up, sizeof up);
  up[i] += 1e-6, down[i] -= 1e-6;
  return (f(which, up) - f(which, down)) / 2e-6;
}

static double tangent(int which, int i) {
  double way[9] = {0};
  way[i] = 1;
  return __enzyme_fwddiff(f, enzyme_const, which, point_of(which), way);
}

int main(int count, char **words) {
  const char *stops[] = {"logarithm", "vector", "unfinished", "illegal", "tau", "nilpotent"};
  int wrong = 0;
  for (int which = 0; which < CASES; which++) {
    if (count > 1 ? which < LOGARITHM || strcmp(words[1], stops[which - LOGARITHM])
                  : which >= LOGARITHM)
      continue;
    if (count > 1) printf("tangent %g\n", fabs(tangent(which, 1))), fflush(stdout);
    double slopes[9] = {0};
    __enzyme_autodiff(f, enzyme_const, which, point_of(which), slopes);
    for (int i = 0; i < 9; i++) {
      double right = expected(which, i), pushed = tangent(which, i);
      if (fabs(slopes[i] - right) < 1e-6 && fabs(pushed - right) < 1e-6) continue;
      printf("case %d, input %d: %g and %g, not %g\n", which, i, slopes[i], pushed, right);
      wrong = 1;
    }
  }
  return wrong;
}
