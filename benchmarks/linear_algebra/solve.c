// The squared norm of the solution of a general system. -DDETERMINANT uses the factors too.
#include <lapacke.h>

#include "../harness.h"

static int n;
static Active a, b;

static double squared_solution(int n, const double *a, const double *b) {
    double *factors = malloc(sizeof(double) * n * n), *x = malloc(sizeof(double) * n), sum = 0;
    int *pivots = malloc(sizeof(int) * n);
    memcpy(factors, a, sizeof(double) * n * n), memcpy(x, b, sizeof(double) * n);
#ifdef DETERMINANT
    LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, factors, n, pivots);
    LAPACKE_dgetrs_work(LAPACK_COL_MAJOR, 'N', n, 1, factors, n, pivots, x, n);
    for (int i = 0; i < n; i++) sum += log(fabs(factors[i * (n + 1)]));
#else
    LAPACKE_dgesv_work(LAPACK_COL_MAJOR, n, 1, factors, n, pivots, x, n);
#endif
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    free(factors), free(x), free(pivots);
    return sum;
}

static void set_up(void) {
    n = opaque(512);
    a = active("a", n * n, -1, 1), b = active("b", n, -1, 1);
    for (int i = 0; i < n; i++) a.value[i * n + 5 * i % n] += 40;  // Most rows are swapped.
}

static double function(void) { return squared_solution(n, a.value, b.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)squared_solution, n, a.value, a.shadow, b.value, b.shadow);
}
