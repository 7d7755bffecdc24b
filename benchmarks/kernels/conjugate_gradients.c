// The heat that a network of conductors holds, by conjugate gradients on a matrix in sparse rows.

#include "../harness.h"

typedef struct {
    int rows;
    int *start, *column, *edge;  // `edge` names the conductor behind each entry, or is -1
} Pattern;

static void multiply(const Pattern *pattern, const double *entry, const double *x, double *y) {
    for (int i = 0; i < pattern->rows; i++) {
        double sum = 0;
        for (int k = pattern->start[i]; k < pattern->start[i + 1]; k++)
            sum += entry[k] * x[pattern->column[k]];
        y[i] = sum;
    }
}

static double dot(int n, const double *x, const double *y) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

// Each row's first entry is its diagonal.
static void assemble(const Pattern *pattern, const double *conductance, double *entry) {
    for (int i = 0; i < pattern->rows; i++) {
        double diagonal = 0.05;
        for (int k = pattern->start[i] + 1; k < pattern->start[i + 1]; k++) {
            entry[k] = -conductance[pattern->edge[k]];
            diagonal -= entry[k];
        }
        entry[pattern->start[i]] = diagonal;
    }
}

static double heat(const Pattern *pattern, int iterations, const double *conductance,
                   const double *source) {
    int n = pattern->rows;
    double *entry = malloc(pattern->start[n] * sizeof(double));
    double *x = calloc(n, sizeof(double)), *r = malloc(n * sizeof(double));
    double *p = malloc(n * sizeof(double)), *q = malloc(n * sizeof(double));
    assemble(pattern, conductance, entry);
    for (int i = 0; i < n; i++) p[i] = r[i] = source[i];
    double rr = dot(n, r, r);
    for (int iteration = 0; iteration < iterations; iteration++) {
        multiply(pattern, entry, p, q);
        double alpha = rr / dot(n, p, q);
        for (int i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
        double next = dot(n, r, r), beta = next / rr;
        for (int i = 0; i < n; i++) p[i] = r[i] + beta * p[i];
        rr = next;
    }
    double result = dot(n, x, source);
    free(q), free(p), free(r), free(x), free(entry);
    return result;
}

static Pattern pattern;
static int iterations;
static Active conductance, source;

static void set_up(void) {
    int n = opaque(4000), edges = 4 * n;
    iterations = opaque(40);
    int *ends = allocate(2 * edges, sizeof(int)), *filled = allocate(n, sizeof(int));
    pattern = (Pattern){n, allocate(n + 1, sizeof(int)), allocate(n + 2 * edges, sizeof(int)),
                        allocate(n + 2 * edges, sizeof(int))};
    for (int e = 0; e < edges; e++) {
        ends[2 * e] = e < n ? e : (int)uniform(0, n);
        ends[2 * e + 1] = (ends[2 * e] + (int)uniform(1, 60)) % n;
    }
    for (int k = 0; k < 2 * edges; k++) pattern.start[ends[k] + 1]++;
    for (int i = 0; i < n; i++) {
        pattern.start[i + 1] += pattern.start[i] + 1;
        pattern.column[pattern.start[i]] = i;
        pattern.edge[pattern.start[i]] = -1;
    }
    for (int k = 0; k < 2 * edges; k++) {
        int at = pattern.start[ends[k]] + ++filled[ends[k]];
        pattern.column[at] = ends[k ^ 1];
        pattern.edge[at] = k / 2;
    }
    free(filled), free(ends);
    conductance = active("conductance", edges, 0.5, 1.5);
    source = active("source", n, -1, 1);
}

static double function(void) { return heat(&pattern, iterations, conductance.value, source.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)heat,
                  enzyme_const, &pattern, enzyme_const, iterations,
                  enzyme_dup, conductance.value, conductance.shadow,
                  enzyme_dup, source.value, source.shadow);
}
