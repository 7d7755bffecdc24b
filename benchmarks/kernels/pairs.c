// The Lennard-Jones energy of the pairs of atoms that are within a cutoff.

#include "../harness.h"

static double energy(int n, const double *position) {
    double total = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i; j++) {
            double r2 = 0;
            for (int k = 0; k < 3; k++) {
                double apart = position[3 * i + k] - position[3 * j + k];
                r2 += apart * apart;
            }
            if (r2 < 36) {
                double inverse6 = 1 / (r2 * r2 * r2), fade = 1 - r2 / 36;
                total += 4 * inverse6 * (inverse6 - 1) * fade * fade * fade;
            }
        }
    }
    return total;
}

static int n;
static Active position;

static void set_up(void) {
    n = opaque(1331);
    position = active("position", 3 * n, -0.1, 0.1);
    for (int i = 0; i < n; i++)
        for (int k = 0, rest = i; k < 3; k++, rest /= 11) position.value[3 * i + k] += 1.2 * (rest % 11);
}

static double function(void) { return energy(n, position.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)energy, enzyme_const, n, enzyme_dup, position.value, position.shadow);
}
