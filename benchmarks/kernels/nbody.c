// The final moment of inertia of bodies under softened gravity, by semi-implicit Euler steps.

#include "../harness.h"

static const double SOFTENING = 0.2;

static void accelerations(int n, const double *mass, const double *position, double *out) {
    memset(out, 0, 3 * n * sizeof(double));
    for (int i = 0; i < n; i++) {
        for (int j = i + 1; j < n; j++) {
            double apart[3], r2 = SOFTENING * SOFTENING;
            for (int k = 0; k < 3; k++) {
                apart[k] = position[3 * j + k] - position[3 * i + k];
                r2 += apart[k] * apart[k];
            }
            double strength = 1 / (r2 * sqrt(r2));
            for (int k = 0; k < 3; k++) {
                out[3 * i + k] += mass[j] * strength * apart[k];
                out[3 * j + k] -= mass[i] * strength * apart[k];
            }
        }
    }
}

static double moment_of_inertia(int n, const double *mass, const double *position) {
    double total = 0;
    for (int i = 0; i < n; i++)
        for (int k = 0; k < 3; k++) total += mass[i] * position[3 * i + k] * position[3 * i + k];
    return total;
}

static double simulate(int n, int steps, double dt, const double *mass,
                       const double *initial_position, const double *initial_velocity) {
    double *position = malloc(3 * n * sizeof(double));
    double *velocity = malloc(3 * n * sizeof(double));
    double *acceleration = malloc(3 * n * sizeof(double));
    memcpy(position, initial_position, 3 * n * sizeof(double));
    memcpy(velocity, initial_velocity, 3 * n * sizeof(double));
    for (int step = 0; step < steps; step++) {
        accelerations(n, mass, position, acceleration);
        for (int i = 0; i < 3 * n; i++) {
            velocity[i] += dt * acceleration[i];
            position[i] += dt * velocity[i];
        }
    }
    double result = moment_of_inertia(n, mass, position);
    free(acceleration);
    free(velocity);
    free(position);
    return result;
}

static int n, steps;
static const double dt = 0.005;
static Active mass, position, velocity;

static void set_up(void) {
    n = opaque(256);
    steps = opaque(20);
    mass = active("mass", n, 0.5, 1.5);
    position = active("position", 3 * n, -2, 2);
    velocity = active("velocity", 3 * n, -1, 1);
}

static double function(void) {
    return simulate(n, steps, dt, mass.value, position.value, velocity.value);
}

static void gradient(void) {
    DIFFERENTIATE((void *)simulate,
                  enzyme_const, n, enzyme_const, steps, enzyme_const, dt,
                  enzyme_dup, mass.value, mass.shadow,
                  enzyme_dup, position.value, position.shadow,
                  enzyme_dup, velocity.value, velocity.shadow);
}
