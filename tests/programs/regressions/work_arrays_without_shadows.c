// Derivatives that are kept in memory without a shadow, and read back: a solver's work arrays behind
// a constant argument or a global pointer, and a scratch buffer that an earlier call allocated.
#include <string.h>

#include "../expect.h"

extern int enzyme_const, enzyme_dup, enzyme_width;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);
typedef struct { double first, second; } Two;
Two __enzyme_fwddiff_two(void *, ...);

enum { N = 300 };
typedef struct { int n; double last, *work, *copy; } Solver;

static double solve(Solver *s, const double *x) {
    for (int i = 0; i < s->n; i++) s->work[i] = x[i] * x[i];
    memcpy(s->copy, s->work, s->n * sizeof *x);
    memmove(s->copy + 1, s->copy, (s->n - 1) * sizeof *x);
    memset(s->work, 0, 2 * sizeof *x);
    s->last = 0;
    for (int i = 0; i < s->n; i++) s->last += s->copy[i] * x[0] + s->work[i];
    return s->last;
}

static Solver solver;
static double by_global(const double *x) { return solve(&solver, x); }

static double lazy(double x, int n) {
    static double *scratch;
    if (!scratch) scratch = malloc(N * sizeof x);
    for (int i = 0; i < n; i++) scratch[i] = i ? scratch[i - 1] * x : x;
    return scratch[n - 1];
}
static double slope(double x, int n) { return __enzyme_autodiff(lazy, x, n); }
static double slopes(double x, int n) { return slope(x, n) + slope(2 * x, n); }

static double x[N], dx[N], work[N], copy[N];

static double partial(int k) {
    double sum = x[0] * x[0];
    for (int i = 0; i < N - 1; i++) sum += x[i] * x[i];
    if (k == 0) return sum + 4 * x[0] * x[0];
    return 2 * x[k] * ((k < N - 1) * x[0] + (k > 1));
}

static void expect_gradient(void) {
    for (int k = 0; k < N; k++) EXPECT(dx[k], partial(k));
    memset(dx, 0, sizeof dx);
}

int main(void) {
    Solver own = solver = (Solver){N, 0, work, copy};
    for (int i = 0; i < N; i++) x[i] = 1 + 0.01 * i;

    __enzyme_autodiff(solve, enzyme_const, &own, x, dx);
    expect_gradient();
    __enzyme_autodiff(by_global, x, dx);
    expect_gradient();
    void *tape = __enzyme_augmentfwd(by_global, x, dx);
    __enzyme_reverse(by_global, x, dx, 1.0, tape);
    expect_gradient();

    double first[N] = {1}, second[N] = {[5] = 1};
    EXPECT(__enzyme_fwddiff(solve, enzyme_const, &own, x, second), partial(5));
    Two both = __enzyme_fwddiff_two(by_global, enzyme_width, 2, enzyme_dup, x, first, second);
    EXPECT(both.first, partial(0));
    EXPECT(both.second, partial(5));

    volatile int n = 4;
    for (int call = 0; call < 2; call++) EXPECT(slope(2, n), 32);
    EXPECT(__enzyme_fwddiff(slopes, 1.0, 1.0, n), 12 + 96);
    EXPECT(__enzyme_autodiff(slopes, 1.0, n), 12 + 96);
}
