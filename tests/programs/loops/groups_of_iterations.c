// Forward mode takes several iterations at once. Every size leaves another rest, and every shift
// another overlap.

#include <string.h>

#include "../expect.h"

void __enzyme_fwddiff(void *, ...);
extern int enzyme_const, enzyme_dupv, enzyme_width;

enum { N = 32, LANES = 4 };

static void model(int n, int m, int shift, const double *x, double *y) {
  double *a = malloc(N * sizeof *a), *b = calloc(N, sizeof *b), total = 0, older = 1, newer = 2;
  memcpy(a, x, N * sizeof *a);
  // Sums side by side, of which there may be no terms, and a sum of those.
  for (int i = 0; i < n; i++) {
    double row = x[i];
    for (int j = 0; j < m; j++) row += x[i + j] * a[j];
    b[i] = row;
    total = 0.5 * total + row;
  }
  // Each row reads the one before.
  for (int i = 1; i < n; i++) {
    double row = 0;
    for (int j = 0; j < m; j++) row += 0.1 * x[j] * b[j];
    b[i] = row;
  }
  // A row operation whose rows may overlap.
  double *to = a + 8, *from = to + shift;
  for (long j = 0; j < n; j++) to[j] -= x[0] * from[j];
  // Divisions, and values that go from one iteration to the next.
  for (int i = 0; i < n; i++) b[i] = a[i] / sqrt(1 + b[i] * b[i]);
  for (int i = 0; i < n; i++) {
    a[i] += older * b[i];
    double oldest = older;
    older = newer, newer = oldest;
  }
  for (int i = 0; i < N; i++) y[i] = a[i] + b[i] + total * older;
  free(b);
  free(a);
}

static double x[N], dx[LANES][N];

static void check(int n, int m, int shift) {
  double y[N], dy[LANES][N], plain[N], moved[N], ahead[N], behind[N], step = 1e-6;
  __enzyme_fwddiff(model, enzyme_width, LANES, n, m, shift, enzyme_dupv, sizeof x, x, dx,
                   enzyme_dupv, sizeof y, y, dy);
  model(n, m, shift, x, plain);
  for (int lane = 0; lane < LANES; lane++) {
    for (int i = 0; i < N; i++) moved[i] = x[i] + step * dx[lane][i];
    model(n, m, shift, moved, ahead);
    for (int i = 0; i < N; i++) moved[i] = x[i] - step * dx[lane][i];
    model(n, m, shift, moved, behind);
    for (int i = 0; i < N; i++) {
      EXPECT(y[i], plain[i]);
      EXPECT_WITHIN(dy[lane][i], (ahead[i] - behind[i]) / (2 * step), 1e-6);
    }
  }
}

int main(void) {
  for (int i = 0; i < N; i++) {
    x[i] = 0.6 + 0.3 * sin(i * i);
    for (int lane = 0; lane < LANES; lane++) dx[lane][i] = cos(i + 5 * lane);
  }
  for (volatile int n = 0; n < 14; n++)
    for (volatile int m = 0; m < 6; m++)
      for (volatile int shift = -5; shift <= 5; shift++) check(n, m, shift);
}
