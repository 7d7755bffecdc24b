// Forward mode runs without guards first. Each function here meets 0 times infinity in its loops, so
// that run must be noticed, taken back and made again.

#include <string.h>

#include "../expect.h"

double __enzyme_fwddiff(void *, ...);
void __enzyme_fwddiff_lanes(void *, ...);
extern int enzyme_const, enzyme_dup, enzyme_dupv, enzyme_width;

enum { N = 300, LANES = 3 };
static volatile int size = N;

// At x = 0 the value is 0, by way of an infinity.
static double flat(double x) { return exp(-1 / (x * x)); }
static double slope(double x) { return x == 0 ? 0 : 2 * flat(x) / (x * x * x); }

static double sum(int n, const double *x) {
  double total = 0;
  for (int i = 0; i < n; i++) total += flat(x[i]);
  return total;
}

static int calls;
static double counted_sum(int n, const double *x) {
  calls++;
  return sum(n, x);
}

static void stored(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] = x[i] + 1e-3 * sum(n - i, x + i);
}

static void copied(int n, const double *x, double *y) {
  double *t = malloc(n * sizeof *t);
  stored(n, x, t);
  memcpy(y, t, n * sizeof *t);
  free(t);
}

static double x[N], y[N], dx[LANES][N], dy[LANES][N], want[N], want_slope[N];

static void set_up(int singular) {
  double total = 0, tangent = 0;
  for (int i = N - 1; i >= 0; i--) {
    x[i] = singular && i == N / 2 ? 0 : 1.5 + sin(i);
    for (int lane = 0; lane < LANES; lane++) dx[lane][i] = x[i] == 0 ? 0 : (lane + 1) * cos(i);
    want[i] = x[i] + 1e-3 * (total += flat(x[i]));
    want_slope[i] = dx[0][i] + 1e-3 * (tangent += slope(x[i]) * dx[0][i]);
  }
}

static void check(const double *values, double (*tangents)[N], int lanes) {
  for (int i = 0; i < N; i++) {
    EXPECT(values[i], want[i]);
    for (int lane = 0; lane < lanes; lane++) EXPECT(tangents[lane][i], (lane + 1) * want_slope[i]);
  }
}

#define IN_LANES(f, out, shadows)                                                               \
  __enzyme_fwddiff_lanes(f, enzyme_width, LANES, enzyme_const, size, enzyme_dupv, sizeof dx[0], \
                         x, dx, enzyme_dupv, sizeof dx[0], out, shadows)

int main(void) {
  for (int round = 0; round < 4; round++) {
    int singular = round % 2, in_place = round / 2;
    double *volatile out = in_place ? x : y, (*volatile shadows)[N] = in_place ? dx : dy;

    set_up(singular);
    double tangent = 1e3 * (want_slope[0] - dx[0][0]);
    EXPECT_WITHIN(__enzyme_fwddiff(sum, size, x, dx), tangent, 1e-9);
    EXPECT_WITHIN(__enzyme_fwddiff(counted_sum, size, x, dx), tangent, 1e-9);
    EXPECT(calls, round + 1);

    __enzyme_fwddiff_lanes(stored, size, x, dx, out, shadows);
    check(out, shadows, 1);
    set_up(singular);
    IN_LANES(stored, out, shadows);
    check(out, shadows, LANES);
    set_up(singular);
    IN_LANES(copied, out, shadows);
    check(out, shadows, LANES);
  }
}
