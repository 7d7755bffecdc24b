double softplus(double x);

/* The logistic loss of a linear model, over `count` samples of `width` features. */
double loss(const double *weights, const double *samples, int width, int count) {
    double total = 0;
    for (int s = 0; s < count; s++) {
        double score = 0;
        for (int i = 0; i < width; i++)
            score += weights[i] * samples[s * width + i];
        total += softplus(-score);
    }
    return total / count;
}
