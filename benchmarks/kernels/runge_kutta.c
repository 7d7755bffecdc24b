// The final energy of the Lorenz-96 system, integrated by the classical Runge-Kutta method:
//
//     x'[i] = (x[i+1] - x[i-2]) x[i-1] - x[i] + forcing[i],    indices modulo n.

#include "../harness.h"

static void lorenz96(int n, const double *forcing, const double *x, double *rate) {
    for (int i = 0; i < n; i++) {
        int next = i + 1 < n ? i + 1 : 0;
        int previous = i >= 1 ? i - 1 : n - 1;
        int before = i >= 2 ? i - 2 : i + n - 2;
        rate[i] = (x[next] - x[before]) * x[previous] - x[i] + forcing[i];
    }
}

static void add_scaled(int n, const double *x, double scale, const double *rate, double *out) {
    for (int i = 0; i < n; i++) out[i] = x[i] + scale * rate[i];
}

static void integrate(int n, int steps, double dt, const double *forcing, double *x) {
    double *k1 = malloc(n * sizeof(double));
    double *k2 = malloc(n * sizeof(double));
    double *k3 = malloc(n * sizeof(double));
    double *k4 = malloc(n * sizeof(double));
    double *trial = malloc(n * sizeof(double));
    for (int step = 0; step < steps; step++) {
        lorenz96(n, forcing, x, k1);
        add_scaled(n, x, dt / 2, k1, trial);
        lorenz96(n, forcing, trial, k2);
        add_scaled(n, x, dt / 2, k2, trial);
        lorenz96(n, forcing, trial, k3);
        add_scaled(n, x, dt, k3, trial);
        lorenz96(n, forcing, trial, k4);
        for (int i = 0; i < n; i++) x[i] += dt / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
    }
    free(trial);
    free(k4);
    free(k3);
    free(k2);
    free(k1);
}

static double final_energy(int n, int steps, double duration, const double *initial,
                           const double *forcing) {
    double *x = malloc(n * sizeof(double));
    memcpy(x, initial, n * sizeof(double));
    integrate(n, steps, duration / steps, forcing, x);
    double energy = 0;
    for (int i = 0; i < n; i++) energy += 0.5 * x[i] * x[i];
    free(x);
    return energy;
}

static int n, steps;
static const double duration = 2;  // short, since chaos would defeat finite differences
static Active initial, forcing;

static void set_up(void) {
    n = opaque(400);
    steps = opaque(1000);
    initial = active("initial", n, -1, 1);
    forcing = active("forcing", n, 3, 5);
}

static double function(void) {
    return final_energy(n, steps, duration, initial.value, forcing.value);
}

static void gradient(void) {
    DIFFERENTIATE((void *)final_energy,
                  enzyme_const, n, enzyme_const, steps, enzyme_const, duration,
                  enzyme_dup, initial.value, initial.shadow,
                  enzyme_dup, forcing.value, forcing.shadow);
}
