// Nonlinear diffusion on a square grid. Each time step is a parallel loop over the rows.

#include "../harness.h"

static double misfit(int side, int steps, const double *start, const double *conductivity) {
    size_t cells = (size_t)side * side;
    double *u = malloc(cells * sizeof *u), *next = malloc(cells * sizeof *next), sum = 0;
#pragma omp parallel for
    for (size_t i = 0; i < cells; i++) u[i] = next[i] = start[i];
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int row = 1; row < side - 1; row++)
            for (int column = 1; column < side - 1; column++) {
                int i = row * side + column;
                double around = u[i - 1] + u[i + 1] + u[i - side] + u[i + side] - 4 * u[i];
                next[i] = u[i] + 0.1 * conductivity[i] * around / (1 + u[i] * u[i]);
            }
        double *old = u;
        u = next, next = old;
    }
    for (size_t i = 0; i < cells; i++) sum += u[i] * u[i];
    free(u), free(next);
    return sum;
}

static int side, steps;
static Active start, conductivity;

static void set_up(void) {
    side = opaque(256), steps = opaque(40);
    start = active("start", side * side, 0, 1);
    conductivity = active("conductivity", side * side, 0.5, 1.5);
}

static double function(void) { return misfit(side, steps, start.value, conductivity.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)misfit, enzyme_const, side, enzyme_const, steps, enzyme_dup, start.value,
                  start.shadow, enzyme_dup, conductivity.value, conductivity.shadow);
}
