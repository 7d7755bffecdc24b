// The harness for kriging.f90, and its twin in C for a compiler that has no Fortran.

#include "../harness.h"

#ifdef FORTRAN
double misfit(int n, int m, const double *site, const double *theta, const double *z, const int *near);
#else
static double covariance(const double *site, const double *theta, int k, int l) {
    double dx = site[2 * k] - site[2 * l], dy = site[2 * k + 1] - site[2 * l + 1];
    return theta[0] / (1 + theta[1] * (dx * dx + dy * dy));
}

static double misfit(int n, int m, const double *restrict site, const double *restrict theta,
                     const double *restrict z, const int *restrict near) {
    double total = 0, a[m * m], w[m], s;
    for (int p = 0; p < n; p++) {
        for (int j = 0; j < m; j++) {
            for (int i = j; i < m; i++)
                a[i + m * j] = covariance(site, theta, near[i + m * p] - 1, near[j + m * p] - 1);
            a[j + m * j] += theta[2];
            w[j] = covariance(site, theta, near[j + m * p] - 1, p);
        }
        for (int j = 0; j < m; j++) {
            for (int i = 0; i < j; i++)
                for (int k = j; k < m; k++) a[k + m * j] -= a[k + m * i] * a[j + m * i];
            s = sqrt(a[j + m * j]);
            for (int k = j; k < m; k++) a[k + m * j] /= s;
        }
        for (int j = 0; j < m; j++) {
            w[j] /= a[j + m * j];
            for (int k = j + 1; k < m; k++) w[k] -= a[k + m * j] * w[j];
        }
        s = z[p];
        for (int j = m - 1; j >= 0; j--) {
            double dot = 0;
            for (int k = j + 1; k < m; k++) dot += a[k + m * j] * w[k];
            w[j] = (w[j] - dot) / a[j + m * j];
            s -= w[j] * z[near[j + m * p] - 1];
        }
        total += s * s;
    }
    return total;
}
#endif

enum { SIDE = 50 };
static int n, m, *near;
static Active site, theta;
static double *z;

static void set_up(void) {
    static const int steps[][2] = {{1, 0}, {0, 1},  {-1, 0},  {0, -1}, {1, 1},
                                   {-1, 1}, {1, -1}, {-1, -1}, {2, 0},  {0, 2}};
    n = opaque(SIDE * SIDE);
    m = opaque(10);
    site = active("site", 2 * n, -0.4, 0.4);
    theta = active("theta", 3, 0.5, 1.5);
    z = random_array(n, -1, 1);
    near = allocate(n * m, sizeof(int));
    for (int p = 0; p < n; p++) {
        int row = p / SIDE, column = p % SIDE;
        site.value[2 * p] += row;
        site.value[2 * p + 1] += column;
        for (int j = 0; j < m; j++)
            near[j + m * p] =
                1 + (row + steps[j][0] + SIDE) % SIDE * SIDE + (column + steps[j][1] + SIDE) % SIDE;
    }
}

static double function(void) { return misfit(n, m, site.value, theta.value, z, near); }

static void gradient(void) {
    DIFFERENTIATE((void *)misfit,
                  enzyme_const, n, enzyme_const, m,
                  enzyme_dup, site.value, site.shadow,
                  enzyme_dup, theta.value, theta.shadow,
                  enzyme_const, z, enzyme_const, near);
}
