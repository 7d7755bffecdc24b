// The softened gravitational force on each of 32 bodies.

#define INPUTS 96
#define OUTPUTS 96
#include "harness.h"

static void model(int size, const double *position, double *force) {
    for (int i = 0; i < size; i += 3) {
        double total[3] = {0, 0, 0};
        for (int j = 0; j < size; j += 3) {
            double apart[3], r2 = 0.04;
            for (int k = 0; k < 3; k++) {
                apart[k] = position[j + k] - position[i + k];
                r2 += apart[k] * apart[k];
            }
            double strength = 1 / (r2 * sqrt(r2));
            for (int k = 0; k < 3; k++) total[k] += strength * apart[k];
        }
        for (int k = 0; k < 3; k++) force[i + k] = total[k];
    }
}
