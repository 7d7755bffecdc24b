// The harness for kalman.f90, and its twin in C for a compiler that has no Fortran.

#include "../harness.h"

#ifdef FORTRAN
double likelihood(int n, int m, int steps, const double *f, const double *h, const double *noise,
                  const double *y);
#else
static double dot_product(int n, const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

static double likelihood(int n, int m, int steps, const double *restrict f, const double *restrict h,
                         const double *restrict noise, const double *restrict y) {
    double total = 0, x[n], moved[n], gain[n], p[n * n], fp[n * n];
    for (int i = 0; i < n; i++) x[i] = 0;
    for (int i = 0; i < n * n; i++) p[i] = 0;
    for (int i = 0; i < n; i++) p[i + n * i] = 1;
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < n; i++) moved[i] = 0;
        for (int i = 0; i < n * n; i++) fp[i] = 0;
        for (int j = 0; j < n; j++) {
            for (int i = 0; i < n; i++) moved[i] += f[i + n * j] * x[j];
            for (int k = 0; k < n; k++)
                for (int i = 0; i < n; i++) fp[i + n * j] += f[i + n * k] * p[k + n * j];
        }
        for (int i = 0; i < n; i++) x[i] = moved[i];
        for (int i = 0; i < n * n; i++) p[i] = 0;
        for (int j = 0; j < n; j++) {
            for (int k = 0; k < n; k++)
                for (int i = 0; i < n; i++) p[i + n * j] += fp[i + n * k] * f[j + n * k];
            p[j + n * j] += noise[j];
        }
        for (int k = 0; k < m; k++) {
            for (int i = 0; i < n; i++) gain[i] = dot_product(n, p + n * i, h + n * k);
            double s = dot_product(n, h + n * k, gain) + noise[n + k];
            double innovation = y[k + m * t] - dot_product(n, h + n * k, x);
            for (int i = 0; i < n; i++) x[i] += gain[i] * (innovation / s);
            for (int j = 0; j < n; j++)
                for (int i = 0; i < n; i++) p[i + n * j] -= gain[i] * (gain[j] / s);
            total -= 0.5 * (log(s) + innovation * innovation / s);
        }
    }
    return total;
}
#endif

static int n, m, steps;
static Active transition, sensors, noise;
static double *readings;

static void set_up(void) {
    n = opaque(8);
    m = opaque(3);
    steps = opaque(2500);
    transition = active("transition", n * n, -0.4, 0.4);
    sensors = active("sensors", n * m, -1, 1);
    noise = active("noise", n + m, 0.5, 1.5);
    readings = random_array(m * steps, -3, 3);
}

static double function(void) {
    return likelihood(n, m, steps, transition.value, sensors.value, noise.value, readings);
}

static void gradient(void) {
    DIFFERENTIATE((void *)likelihood,
                  enzyme_const, n, enzyme_const, m, enzyme_const, steps,
                  enzyme_dup, transition.value, transition.shadow,
                  enzyme_dup, sensors.value, sensors.shadow,
                  enzyme_dup, noise.value, noise.shadow,
                  enzyme_const, readings);
}
