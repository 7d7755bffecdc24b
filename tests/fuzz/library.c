/* Functions that the generated ones call without their bodies. Thresholds stand at odd constants. */
#include "library.h"

#include <math.h>

static int tickets;
static double sunk[4096];
static FILE *sink;

double lib_softplus(double v) { return 0.5 * log(1 + exp(v)); }
double lib_blend(double a, int k, double b) { return a * sin(b + k); }
double lib_cube(double v) { return v * v * v; }

double lib_norm(const double *v, int n) {
  double sum = 1;
  for (int i = 0; i < n; i++) sum += v[i] * v[i];
  return sqrt(sum);
}

void lib_squares(double *out, const double *in, int n) {
  for (int i = 0; i < n; i++) out[i] = sin(in[i] * in[i]);
}

int lib_largest(const double *v, int n) {
  int best = 0;
  for (int i = 1; i < n; i++)
    if (v[i] + 0.0137 * i > v[best] + 0.0137 * best) best = i;
  return best;
}

void lib_ranks(const double *v, int n, int *ranks) {
  for (int i = 0; i < n; i++) {
    ranks[i] = 0;
    for (int j = 0; j < n; j++) ranks[i] += v[j] + 0.0137 * j < v[i] + 0.0137 * i;
  }
}

int lib_count_above(const double *v, int n) {
  int count = 0;
  for (int i = 0; i < n; i++) count += v[i] > 0.2171;
  return count;
}

int lib_scramble(int k) { return (5 * k + 3) % 8; }
int lib_ticket(void) { return tickets++ % 8; }

/* Emptied at each call. */
FILE *lib_sink(void) {
  if (!sink) sink = fmemopen(sunk, sizeof sunk, "w");
  rewind(sink);
  return sink;
}

int lib_sunk_above(void) {
  fflush(sink);
  return lib_count_above(sunk, ftell(sink) / sizeof *sunk);
}

void lib_reset(void) { tickets = 0; }
