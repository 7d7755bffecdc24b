// Times the whole Jacobian of `model`, WIDTH columns or, with -DREVERSE, rows at a time.
//
// A kernel defines INPUTS and OUTPUTS, both multiples of 8, and then `model`. `size` is INPUTS, hidden
// from the optimiser. The program prints the seconds, and exits with 1 if an entry is wrong.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void model(int size, const double *x, double *y);

extern int enzyme_width, enzyme_const, enzyme_dupv;
void __enzyme_fwddiff(void *, ...);
void __enzyme_autodiff(void *, ...);

static volatile int hidden_size = INPUTS;
static double x[INPUTS], y[OUTPUTS];

#ifdef REVERSE
enum { SEEDS = OUTPUTS };
#define ENTRY __enzyme_autodiff
#define SEED(k) dy[k][k]
#define ENTRY_OF(output, input) dx[output][input]
#else
enum { SEEDS = INPUTS };
#define ENTRY __enzyme_fwddiff
#define SEED(k) dx[k][k]
#define ENTRY_OF(output, input) dy[input][output]
#endif
static double dx[SEEDS][INPUTS], dy[SEEDS][OUTPUTS];

__attribute__((noinline)) static void lanes(const double *at, double *out, double *d_at, double *d_out) {
    ENTRY((void *)model, enzyme_width, WIDTH, enzyme_const, hidden_size,
          enzyme_dupv, sizeof dx[0], at, d_at, enzyme_dupv, sizeof dy[0], out, d_out);
}

static void jacobian(void) {
    memset(dx, 0, sizeof dx);
    memset(dy, 0, sizeof dy);
    for (int k = 0; k < SEEDS; k++) SEED(k) = 1;
    for (int k = 0; k < SEEDS; k += WIDTH) lanes(x, y, dx[k], dy[k]);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int is_right(void) {
    for (int i = 0; i < INPUTS; i++) {
        double ahead[OUTPUTS], behind[OUTPUTS], centre = x[i], step = 1e-6;
        x[i] = centre + step;
        model(hidden_size, x, ahead);
        x[i] = centre - step;
        model(hidden_size, x, behind);
        x[i] = centre;
        for (int j = 0; j < OUTPUTS; j++) {
            double expected = (ahead[j] - behind[j]) / (2 * step);
            if (!(fabs(ENTRY_OF(j, i) - expected) <= 1e-6 * (1 + fabs(expected)))) return 0;
        }
    }
    return 1;
}

int main(void) {
    for (int i = 0; i < INPUTS; i++) x[i] = 0.6 + 0.5 * sin(1.7 * i * i);
    double best = INFINITY;
    for (double begun = now(); now() - begun < 0.1;) {
        double start = now();
        jacobian();
        best = fmin(best, now() - start);
    }
    printf("%.9f\n", best);
    return !is_right();
}
