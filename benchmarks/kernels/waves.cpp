// A wave along a string of varying stiffness, by leapfrog steps on std::vector.

#include <vector>

#include "../harness.h"

static double energy(int n, int steps, const double *stiffness, const double *shape) {
    std::vector<double> height(shape, shape + n), speed(n);
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i < n - 1; i++)
            speed[i] += 0.05 * stiffness[i] * (height[i - 1] - 2 * height[i] + height[i + 1]);
        for (int i = 0; i < n; i++) height[i] += 0.05 * speed[i];
    }
    double total = 0;
    for (double v : speed) total += v * v;
    return total;
}

static int n, steps;
static Active stiffness, shape;

static void set_up(void) {
    n = opaque(4000);
    steps = opaque(500);
    stiffness = active("stiffness", n, 0.5, 1.5);
    shape = active("shape", n, -1, 1);
}

static double function(void) { return energy(n, steps, stiffness.value, shape.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)energy,
                  enzyme_const, n, enzyme_const, steps,
                  enzyme_dup, stiffness.value, stiffness.shadow,
                  enzyme_dup, shape.value, shape.shadow);
}
