// Particles under softened gravity. Each time step has a parallel loop over all pairs.

#include "../harness.h"

static double spread(int count, int steps, const double *start, const double *mass) {
    double *x = malloc(3 * count * sizeof *x), *v = calloc(3 * count, sizeof *v), sum = 0;
    memcpy(x, start, 3 * count * sizeof *x);
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 0; i < count; i++) {
            double ax = 0, ay = 0, az = 0;
            for (int j = 0; j < count; j++) {
                double dx = x[3 * j] - x[3 * i], dy = x[3 * j + 1] - x[3 * i + 1];
                double dz = x[3 * j + 2] - x[3 * i + 2], square = dx * dx + dy * dy + dz * dz + 0.1;
                double pull = mass[j] / (square * sqrt(square));
                ax += pull * dx, ay += pull * dy, az += pull * dz;
            }
            v[3 * i] += 1e-3 * ax, v[3 * i + 1] += 1e-3 * ay, v[3 * i + 2] += 1e-3 * az;
        }
        for (int i = 0; i < 3 * count; i++) x[i] += 0.01 * v[i];
    }
    for (int i = 0; i < 3 * count; i++) sum += x[i] * x[i];
    free(x), free(v);
    return sum;
}

static int count, steps;
static Active start, mass;

static void set_up(void) {
    count = opaque(600), steps = opaque(4);
    start = active("start", 3 * count, -2, 2);
    mass = active("mass", count, 0.5, 1.5);
}

static double function(void) { return spread(count, steps, start.value, mass.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)spread, enzyme_const, count, enzyme_const, steps, enzyme_dup, start.value,
                  start.shadow, enzyme_dup, mass.value, mass.shadow);
}
