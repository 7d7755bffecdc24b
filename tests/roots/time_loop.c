// Implicit steps of the heat equation, in place. It takes their number, and prints the most bytes
// that the gradient has held.
#include "../programs/expect.h"

void __enzyme_autodiff(void *, ...);
extern size_t most_bytes_held;
enum { N = 130 };  // It is negative if the count of `implicit_step` is taken to have a sign.

static double neighbours(int n, const double *u, int i) {
  return (i ? u[i - 1] : 0) + (i < n - 1 ? u[i + 1] : 0);
}

void backward_euler(unsigned char n, const double *u, const double *old, const double *rate,
                    double *r) {
  for (int i = 0; i < n; i++) r[i] = u[i] - old[i] + *rate * (2 * u[i] - neighbours(n, u, i));
}

static long calls;

void implicit_step(unsigned char n, double *u, const double *rate) {
  double old[N];
  for (int i = 0; i < n; i++) old[i] = u[i];
  for (int sweep = 0; sweep < 15; sweep++)
    for (int i = 0; i < n; i++) u[i] = (old[i] + *rate * neighbours(n, u, i)) / (1 + 2 * *rate);
  calls++;
}

double decay(int n, double *u, const double *rate, int steps) {
  for (int step = 0; step < steps; step++) implicit_step(n, u, rate);
  return u[n / 2];
}

int main(int count, char **words) {
  int steps = atoi(words[1]);
  double u[N], d_u[N] = {0}, rate = 0.05, d_rate = 0, angle = acos(-1) / (N + 1);
  for (int i = 0; i < N; i++) u[i] = sin(angle * (i + 1));
  double start = u[N / 2], value = 2 - 2 * cos(angle), factor = 1 / (1 + rate * value);
  __enzyme_autodiff(decay, N, u, d_u, &rate, &d_rate, steps);
  EXPECT_WITHIN(d_rate, -steps * value * pow(factor, steps + 1) * start, 1e-9);
  EXPECT_WITHIN(u[N / 2], pow(factor, steps) * start, 1e-11);
  EXPECT(calls, steps);
  printf("%zu\n", most_bytes_held);
}
