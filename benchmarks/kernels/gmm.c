// The log-likelihood of points under a Gaussian mixture.
//
// Component c has the weight softmax(logits)[c] and the inverse covariance L^T L. The lower
// triangular L is packed by rows, with the logarithm of each diagonal entry in its place.

#include "../harness.h"

#ifndef POINTS
#define POINTS 1000
#endif

static double log_sum_exp(int n, const double *x) {
    double largest = x[0];
    for (int i = 1; i < n; i++)
        if (x[i] > largest) largest = x[i];
    double sum = 0;
    for (int i = 0; i < n; i++) sum += exp(x[i] - largest);
    return largest + log(sum);
}

static int triangle(int n) { return n * (n + 1) / 2; }

// Writes the diagonal of L and returns log det L.
static double unpack_diagonal(int dim, const double *factor, double *diagonal) {
    double log_det = 0;
    for (int i = 0; i < dim; i++) {
        double entry = factor[triangle(i) + i];
        diagonal[i] = exp(entry);
        log_det += entry;
    }
    return log_det;
}

// |L x|^2
static double mahalanobis(int dim, const double *factor, const double *diagonal, const double *x) {
    double sum = 0;
    for (int i = 0; i < dim; i++) {
        const double *row = factor + triangle(i);
        double y = diagonal[i] * x[i];
        for (int j = 0; j < i; j++) y += row[j] * x[j];
        sum += y * y;
    }
    return sum;
}

static double log_likelihood(int dim, int components, int count, const double *logits,
                             const double *means, const double *factors, const double *points) {
    double *diagonals = malloc(components * dim * sizeof(double));
    double *log_dets = malloc(components * sizeof(double));
    double *centred = malloc(dim * sizeof(double));
    double *terms = malloc(components * sizeof(double));

    for (int c = 0; c < components; c++)
        log_dets[c] = unpack_diagonal(dim, factors + c * triangle(dim), diagonals + c * dim);

    double total = 0;
    for (int p = 0; p < count; p++) {
        for (int c = 0; c < components; c++) {
            for (int i = 0; i < dim; i++) centred[i] = points[p * dim + i] - means[c * dim + i];
            double distance =
                mahalanobis(dim, factors + c * triangle(dim), diagonals + c * dim, centred);
            terms[c] = logits[c] + log_dets[c] - 0.5 * distance;
        }
        total += log_sum_exp(components, terms);
    }

    free(terms);
    free(centred);
    free(log_dets);
    free(diagonals);
    return total - count * (log_sum_exp(components, logits) + 0.5 * dim * log(2 * M_PI));
}

static int dim, components, count;
static Active logits, means, factors;
static double *points;

static void set_up(void) {
    dim = opaque(20);
    components = opaque(25);
    count = opaque(POINTS);
    logits = active("logits", components, -1, 1);
    means = active("means", components * dim, -1, 1);
    factors = active("factors", components * triangle(dim), -0.2, 0.2);
    points = random_array(count * dim, -1, 1);
}

static double function(void) {
    return log_likelihood(dim, components, count, logits.value, means.value, factors.value, points);
}

static void gradient(void) {
    DIFFERENTIATE((void *)log_likelihood,
                  enzyme_const, dim, enzyme_const, components, enzyme_const, count,
                  enzyme_dup, logits.value, logits.shadow,
                  enzyme_dup, means.value, means.shadow,
                  enzyme_dup, factors.value, factors.shadow,
                  enzyme_const, points);
}
