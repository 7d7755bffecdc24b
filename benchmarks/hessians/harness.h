// Times a second derivative of `energy`, and checks it against finite differences.
//
// A kernel defines INPUTS and DATA, the lengths of `x` and of the constant `data`, and then `energy`.
// `size` is INPUTS, hidden from the optimiser. -DINNER_REVERSE and -DOUTER_REVERSE choose the nesting.
// The result is the Hessian times a vector; forward over forward gives one such product's component.
// A kernel that defines OWN_INNER brings its own `inner`, which calls a derivative in its own way.
//
// The program prints the seconds, and exits with 1 if the derivative is wrong.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

extern int enzyme_const, enzyme_dup;
double __enzyme_fwddiff(void *, ...);
void __enzyme_fwddiff_void(void *, ...);
void __enzyme_autodiff(void *, ...);

// The first derivative, in `out`: the gradient, or the slope along `v` in `out[0]`.
static void inner(int size, const double *x, const double *data, const double *v, double *out);

#ifndef OWN_INNER
static double energy(int size, const double *x, const double *data);

static void inner(int size, const double *x, const double *data, const double *v, double *out) {
#ifdef INNER_REVERSE
    for (int i = 0; i < size; i++) out[i] = 0;
    __enzyme_autodiff((void *)energy, enzyme_const, size, enzyme_dup, x, out, enzyme_const, data);
#else
    out[0] = __enzyme_fwddiff((void *)energy, enzyme_const, size, enzyme_dup, x, v, enzyme_const, data);
#endif
}
#endif

static volatile int hidden_size = INPUTS;
static double *x, *data, *v, *u, *w, *out, *dx, *d_out;

// Forward mode leaves in `d_out` the change of `out` along `u`. Reverse mode leaves in `dx` the
// gradient of `w` times `out`.
__attribute__((noinline)) static void outer(void) {
    int size = hidden_size;
#ifdef OUTER_REVERSE
    memset(dx, 0, size * sizeof *dx);
    memcpy(d_out, w, size * sizeof *w);
    __enzyme_autodiff((void *)inner, enzyme_const, size, enzyme_dup, x, dx, enzyme_const, data,
                      enzyme_const, v, enzyme_dup, out, d_out);
#else
    __enzyme_fwddiff_void((void *)inner, enzyme_const, size, enzyme_dup, x, u, enzyme_const, data,
                          enzyme_const, v, enzyme_dup, out, d_out);
#endif
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double *filled(int count, double middle, double spread) {
    double *array = malloc((count + 1) * sizeof *array);
    for (int i = 0; i < count; i++) array[i] = middle + spread * (2 * drand48() - 1);
    return array;
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < INPUTS; i++) sum += a[i] * b[i];
    return sum;
}

static int is_right(void) {
#ifdef OUTER_REVERSE
    double got = dot(dx, u);
#else
    double got = dot(d_out, w);
#endif
    static const double offsets[] = {-2, -1, 1, 2}, weights[] = {1, -8, 8, -1}, step = 1e-4;
    double expected = 0, *moved = filled(INPUTS, 0, 0);
    for (int k = 0; k < 4; k++) {
        for (int i = 0; i < INPUTS; i++) moved[i] = x[i] + offsets[k] * step * u[i];
        inner(hidden_size, moved, data, v, out);
        expected += weights[k] * dot(out, w) / (12 * step);
    }
    if (expected != 0 && fabs(got - expected) <= 1e-6 * fabs(expected)) return 1;
    fprintf(stderr, "got %.12g, finite differences give %.12g\n", got, expected);
    return 0;
}

int main(void) {
    x = filled(INPUTS, 0, 1), data = filled(DATA, 0, 1);
    u = filled(INPUTS, 1, 0.5), v = filled(INPUTS, 1, 0.5), w = filled(INPUTS, 1, 0.5);
    out = filled(INPUTS, 0, 0), dx = filled(INPUTS, 0, 0), d_out = filled(INPUTS, 0, 0);
    double best = INFINITY, begun = now();
    for (int run = 0; run < 3 || now() - begun < 0.05; run++) {
        double start = now();
        outer();
        best = fmin(best, now() - start);
    }
    printf("%.9f\n", best);
    return !is_right();
}
