// The loss of a logistic regression: a product with each row of a table, and then libm.

#define INPUTS 40
#define DATA (50 * INPUTS * (INPUTS + 1))
#include "harness.h"

static double energy(int n, const double *weights, const double *rows) {
    double loss = 0;
    for (int r = 0; r < 50 * n; r++) {
        const double *row = rows + r * (n + 1);
        double score = 0;
        for (int j = 0; j < n; j++) score += weights[j] * row[j];
        loss += log(1 + exp(row[n] > 0 ? -score : score));
    }
    return loss;
}
