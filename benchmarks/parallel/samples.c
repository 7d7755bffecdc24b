// The loss of a logistic regression: a parallel sum over samples that all read the same weights.

#include "../harness.h"

static double loss(int samples, int features, const double *data, const double *labels,
                   const double *weights) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < samples; i++) {
        double score = weights[features];
        for (int k = 0; k < features; k++) score += weights[k] * data[(size_t)i * features + k];
        sum += log(1 + exp(-labels[i] * score));
    }
    return sum;
}

static int samples, features;
static double *data, *labels;
static Active weights;

static void set_up(void) {
    samples = opaque(40000), features = opaque(32);
    data = random_array(samples * features, -1, 1), labels = random_array(samples, -1, 1);
    weights = active("weights", features + 1, -0.5, 0.5);
}

static double function(void) { return loss(samples, features, data, labels, weights.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)loss, enzyme_const, samples, enzyme_const, features, enzyme_const, data,
                  enzyme_const, labels, enzyme_dup, weights.value, weights.shadow);
}
