// Constant memory may lie beside, and between, memory with derivatives.
#include "../expect.h"

extern int enzyme_const, enzyme_dup;
double __enzyme_autodiff(void *, ...);

enum { N = 40 };

static void scale(double *out, const double *in, double k, int n, int step) {
    for (int i = 0; i < n; i++) out[i * step] = k * in[i * step];
}
__attribute__((noinline)) static double slope(double *out, const double *in, int n, int step) {
    double seeds[2 * N];
    for (int i = 0; i < 2 * N; i++) seeds[i] = 1;
    return __enzyme_autodiff(scale, enzyme_dup, out, seeds, enzyme_const, in, 3.0, n, step);
}

static void rows(double **out, double **in, double k, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < 3; j++) out[i][j] = k * in[i][j];
}

static void block(double *out, const double *in, double k, int n, int row) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) out[i * row + j] = k * in[i * row + j];
}

static double *table;
static double weighted(const double *x, const int *order, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[order[i]] * table[order[i]];
    return sum;
}

// Two arguments that are only read are two variables, though they be one array.
static double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1]; }

int main(void) {
    double all[2 * N], d_all[N] = {0};
    volatile int n = N;
    for (int i = 0; i < 2 * N; i++) all[i] = 1;
    EXPECT(slope(all, all + N, n, 1), N);
    for (int i = 0; i < 2 * N; i++) all[i] = 1;
    EXPECT(slope(all, all + 1, n, 2), N);
    double ones[2 * N];
    for (int i = 0; i < 2 * N; i++) all[i] = ones[i] = 1;
    EXPECT(__enzyme_autodiff(block, all + n / 8, ones, enzyme_const, all, 2.0, n / 8, n / 4), 25);

    double *in[N], *out[N], *seeds[N];
    for (int i = 0; i < N; i++) {
        in[i] = malloc(24), out[i] = malloc(24), seeds[i] = malloc(24);
        for (int j = 0; j < 3; j++) in[i][j] = seeds[i][j] = 1;
    }
    EXPECT(__enzyme_autodiff(rows, enzyme_dup, out, seeds, enzyme_const, in, 2.0, n), 3 * N);

    int order[N];
    for (int i = 0; i < N; i++) order[i] = 7 * i % N, all[N + i] = i;
    table = all + N;
    __enzyme_autodiff(weighted, all, d_all, enzyme_const, order, n);
    EXPECT(d_all[9], 9);

    double d_a[2] = {0};
    __enzyme_autodiff(dot, table + 2, d_a, enzyme_const, table + 2);
    EXPECT(d_a[1], 3);
}
