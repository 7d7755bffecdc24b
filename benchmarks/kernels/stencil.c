// The Gray-Scott reaction-diffusion system on a square grid with fixed edges, by Euler steps:
//
//     u' = Du lap(u) - u v^2 + feed (1 - u),    v' = Dv lap(v) + u v^2 - (feed + kill) v.
//
// The result is the squared distance of the final v from a target pattern.

#include "../harness.h"

#ifndef SIDE  // memory.py builds a small grid with many short steps
#define SIDE 128
#define STEPS 200
#endif

enum { DIFFUSION_U, DIFFUSION_V, FEED, KILL, RATE_COUNT };

static double laplacian(int n, const double *field, int at) {
    return field[at - n] + field[at - 1] + field[at + 1] + field[at + n] - 4 * field[at];
}

static void advance(int n, double dt, const double *rates, double *u, double *v, double *rate_u,
                    double *rate_v) {
    double du = rates[DIFFUSION_U], dv = rates[DIFFUSION_V], feed = rates[FEED], kill = rates[KILL];
    for (int row = 1; row < n - 1; row++) {
        for (int column = 1; column < n - 1; column++) {
            int at = row * n + column;
            double reaction = u[at] * v[at] * v[at];
            rate_u[at] = du * laplacian(n, u, at) - reaction + feed * (1 - u[at]);
            rate_v[at] = dv * laplacian(n, v, at) + reaction - (feed + kill) * v[at];
        }
    }
    for (int at = 0; at < n * n; at++) {
        u[at] += dt * rate_u[at];
        v[at] += dt * rate_v[at];
    }
}

static double *copy_grid(int n, const double *grid) {
    double *copy = malloc(n * n * sizeof(double));
    memcpy(copy, grid, n * n * sizeof(double));
    return copy;
}

static double mismatch(int n, int steps, double dt, const double *rates, const double *initial_u,
                       const double *initial_v, const double *target) {
    double *u = copy_grid(n, initial_u), *v = copy_grid(n, initial_v);
    double *rate_u = calloc(n * n, sizeof(double));  // stays zero on the edges
    double *rate_v = calloc(n * n, sizeof(double));
    for (int step = 0; step < steps; step++) advance(n, dt, rates, u, v, rate_u, rate_v);
    double total = 0;
    for (int at = 0; at < n * n; at++) total += (v[at] - target[at]) * (v[at] - target[at]);
    free(rate_v);
    free(rate_u);
    free(v);
    free(u);
    return total;
}

static int n, steps;
static const double dt = 10.0 / STEPS;
static Active rates, initial_u, initial_v;
static double *target;

static void set_up(void) {
    n = opaque(SIDE);
    steps = opaque(STEPS);
    rates = active("rates", RATE_COUNT, 0, 0);
    rates.value[DIFFUSION_U] = 0.16;
    rates.value[DIFFUSION_V] = 0.08;
    rates.value[FEED] = 0.035;
    rates.value[KILL] = 0.06;
    initial_u = active("initial_u", n * n, 0.4, 1);
    initial_v = active("initial_v", n * n, 0, 0.5);
    target = random_array(n * n, 0, 0.5);
}

static double function(void) {
    return mismatch(n, steps, dt, rates.value, initial_u.value, initial_v.value, target);
}

static void gradient(void) {
    DIFFERENTIATE((void *)mismatch,
                  enzyme_const, n, enzyme_const, steps, enzyme_const, dt,
                  enzyme_dup, rates.value, rates.shadow,
                  enzyme_dup, initial_u.value, initial_u.shadow,
                  enzyme_dup, initial_v.value, initial_v.shadow,
                  enzyme_const, target);
}
