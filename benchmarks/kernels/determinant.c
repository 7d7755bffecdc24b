// A determinant by recursive expansion along the first row.

#include "../harness.h"

// Copies the matrix without its first row and one column.
static void take_minor(int n, const double *matrix, int dropped, double *minor) {
    for (int row = 1; row < n; row++)
        for (int column = 0; column < n - 1; column++)
            minor[(row - 1) * (n - 1) + column] = matrix[row * n + column + (column >= dropped)];
}

static double determinant(int n, const double *matrix) {
    if (n == 1) return matrix[0];
    double *minor = malloc((n - 1) * (n - 1) * sizeof(double));
    double total = 0, sign = 1;
    for (int column = 0; column < n; column++) {
        take_minor(n, matrix, column, minor);
        total += sign * matrix[column] * determinant(n - 1, minor);
        sign = -sign;
    }
    free(minor);
    return total;
}

static int n;
static Active matrix;

static void set_up(void) {
    n = opaque(9);
    matrix = active("matrix", n * n, -1, 1);
}

static double function(void) { return determinant(n, matrix.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)determinant,
                  enzyme_const, n, enzyme_dup, matrix.value, matrix.shadow);
}
