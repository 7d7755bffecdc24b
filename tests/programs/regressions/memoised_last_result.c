// A function that remembers its last result has the same slope after a plain call as before one.
#include <string.h>

#include "../expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

static double rate(double t) {
    static double last_t = -1, last;
    if (t != last_t) last_t = t, last = exp(-1 / t);
    return last;
}
static double flux(double t) { return 3 * rate(t) + rate(t); }

__attribute__((noinline)) static double early(double a, double b) {
    static struct { int valid; double a, b, result; } cache;
    if (cache.valid && a == cache.a && b == cache.b) return cache.result;
    cache.valid = 1, cache.a = a, cache.b = b;
    return cache.result = a * sin(b);
}
static double two_keys(double a) { return a > 0 ? early(a, 2 * a) : a; }

static double by_bytes(const double *x) {
    static double seen[3], norm;
    if (memcmp(x, seen, sizeof seen)) {
        memcpy(seen, x, sizeof seen);
        norm = sqrt(x[0] * x[0] + x[1] * x[1] + x[2] * x[2]);
    }
    return norm;
}

static double total(const double *t, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += (i + 1) * rate(t[i]);
    return sum;
}
static double pair(const double *t) { return rate(t[0]) + 2 * rate(t[1]); }
static double slope(double t) { return __enzyme_autodiff(flux, t); }

static double setting;
static double set_and_square(double x) {
    if (x != setting) setting = x;
    return setting * setting;
}

// Neither of these is a cache.
static double best = 1, best_at;
static double running_best(double x) {
    if (x * x > best) best = x * x, best_at = x;
    return best + best_at;
}
static double now[2], before[2];
static double settle(double x) {
    now[0] = now[1] = 1;
    for (int done = 0; !done;) {
        done = 1;
        for (int i = 0; i < 2; i++) before[i] = now[i], now[i] = (now[i] + (i + 1) * x / now[i]) / 2;
        for (int i = 0; i < 2; i++) done &= fabs(now[i] - before[i]) < 1e-15;
    }
    return now[0];
}

int main(void) {
    EXPECT(flux(2), 4 * exp(-0.5));
    EXPECT(__enzyme_autodiff(flux, 2.0), exp(-0.5));
    EXPECT(__enzyme_fwddiff(flux, 2.0, 1.0), exp(-0.5));
    EXPECT(flux(2), 4 * exp(-0.5));

    EXPECT(__enzyme_fwddiff(slope, 2.0, 1.0), -0.75 * exp(-0.5));
    double t[3] = {2, 2, 2}, dt[3] = {0};
    volatile int n = 3;
    __enzyme_autodiff(total, t, dt, n);
    __enzyme_autodiff(pair, t, dt);
    for (int i = 0; i < 3; i++) EXPECT(dt[i], (i + 1) * (i < 2 ? 2 : 1) * exp(-0.5) / 4);
    EXPECT(set_and_square(3) + __enzyme_autodiff(set_and_square, 3.0), 15);

    EXPECT(two_keys(1), sin(2));
    EXPECT(__enzyme_autodiff(two_keys, -1.0), 1);
    EXPECT(__enzyme_autodiff(two_keys, 1.0), sin(2) + 2 * cos(2));

    double x[3] = {1, 2, 2}, dx[3] = {0};
    EXPECT(by_bytes(x), 3);
    __enzyme_autodiff(by_bytes, x, dx);
    EXPECT(dx[1], 2.0 / 3);

    EXPECT(__enzyme_autodiff(running_best, 3.0), 7);
    EXPECT(__enzyme_autodiff(running_best, 2.0), 0);
    EXPECT(__enzyme_autodiff(settle, 4.0), 0.25);
}
