// The squared norm of a product of two matrices, differentiated in both.
#include <cblas.h>

#include "../harness.h"

static int n;
static Active a, b;

static double squared_product(int n, const double *a, const double *b) {
    double *c = malloc(sizeof(double) * n * n);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
    double sum = cblas_ddot(n * n, c, 1, c, 1);
    free(c);
    return sum;
}

static void set_up(void) {
    n = opaque(512);
    a = active("a", n * n, -1, 1), b = active("b", n * n, -1, 1);
}

static double function(void) { return squared_product(n, a.value, b.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)squared_product, n, a.value, a.shadow, b.value, b.shadow);
}
