#include <math.h>

double softplus(double x);

/* The logistic loss of a model with two weights for each feature of a sample. */
double loss(const double *weights, const double *samples, int width, int count) {
    double total = 0;
    for (int s = 0; s < count; s++) {
        double score = 0;
        for (int i = 0; i < width; i++) {
            double feature = samples[s * width + i];
            double wave = cos(feature);
            score += weights[2 * i] * feature + weights[2 * i + 1] * wave;
        }
        total += softplus(-score);
    }
    return total / count;
}
