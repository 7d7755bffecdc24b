// The voltage at the root of a branched cable, by implicit steps with Hines's elimination on the tree.

#include "../harness.h"

// Each compartment's parent comes before it.
static double response(int n, int steps, const int *parent, const double *axial, const double *leak,
                       const double *current) {
    const double dt = 0.1;
    double *voltage = calloc(n, sizeof(double));
    double *diagonal = malloc(n * sizeof(double)), *right = malloc(n * sizeof(double));
    double total = 0;
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < n; i++) {
            double v = voltage[i], open = v * v / (1 + v * v);
            diagonal[i] = 1 / dt + leak[i] * (1 + open);
            right[i] = v / dt + current[i];
        }
        for (int i = 1; i < n; i++) {
            diagonal[i] += axial[i];
            diagonal[parent[i]] += axial[i];
        }
        for (int i = n - 1; i > 0; i--) {
            double factor = axial[i] / diagonal[i];
            diagonal[parent[i]] -= factor * axial[i];
            right[parent[i]] += factor * right[i];
        }
        voltage[0] = right[0] / diagonal[0];
        for (int i = 1; i < n; i++) voltage[i] = (right[i] + axial[i] * voltage[parent[i]]) / diagonal[i];
        total += dt * voltage[0] * voltage[0];
    }
    free(right), free(diagonal), free(voltage);
    return total;
}

static int n, steps, *parent;
static Active axial, leak;
static double *current;

static void set_up(void) {
    n = opaque(600);
    steps = opaque(200);
    parent = allocate(n, sizeof(int));
    for (int i = 1; i < n; i++) parent[i] = uniform(0, 1) < 0.8 ? i - 1 : (int)uniform(0, i);
    axial = active("axial", n, 2, 4);
    leak = active("leak", n, 0.5, 1.5);
    current = random_array(n, 0, 2);
}

static double function(void) { return response(n, steps, parent, axial.value, leak.value, current); }

static void gradient(void) {
    DIFFERENTIATE((void *)response,
                  enzyme_const, n, enzyme_const, steps, enzyme_const, parent,
                  enzyme_dup, axial.value, axial.shadow,
                  enzyme_dup, leak.value, leak.shadow,
                  enzyme_const, current);
}
