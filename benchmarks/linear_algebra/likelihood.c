// The negative log-likelihood of a Gaussian, by Cholesky's factor of its covariance.
#include <cblas.h>
#include <lapacke.h>

#include "../harness.h"

static int n;
static Active covariance, y;

static double likelihood(int n, const double *covariance, const double *y) {
    double *factor = malloc(sizeof(double) * n * n), *z = malloc(sizeof(double) * n), sum = 0;
    memcpy(factor, covariance, sizeof(double) * n * n), memcpy(z, y, sizeof(double) * n);
    LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', n, factor, n);
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, factor, n, z, 1);
    for (int i = 0; i < n; i++) sum += z[i] * z[i] / 2 + log(factor[i * (n + 1)]);
    free(factor), free(z);
    return sum;
}

static void set_up(void) {
    n = opaque(512);
    covariance = active("covariance", n * n, -1, 1), y = active("y", n, -1, 1);
    for (int i = 0; i < n; i++) covariance.value[i * (n + 1)] += 40;
}

static double function(void) { return likelihood(n, covariance.value, y.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)likelihood, n, covariance.value, covariance.shadow, y.value, y.shadow);
}
