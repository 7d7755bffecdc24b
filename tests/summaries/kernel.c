// One function has only an adjoint body and one only a tangent body. Their arrays are overwritten
// later, by the call itself, or never.
#include <math.h>

double squash(int n, double gain, const double *x, int step, double *y, double *work);
void chain_(int *n, double *x), noise(double *x, long n);

void squash_adjoint(int n, double gain, double *d_gain, const double *x, double *d_x, int step,
                    const double *y, double *d_y, double *work, double sum, double *d_sum) {
  for (int i = 0; i < n; i++) {
    int near = i * step, far = (n - 1 - i) * step;
    double seed = d_y[i] + *d_sum, t = tanh(gain * x[near]);
    d_x[far] += seed * t;
    d_x[near] += seed * (1 - t * t) * gain * x[far];
    *d_gain += seed * (1 - t * t) * x[near] * x[far];
  }
}

void chain_tangent(const int *n, const double *x, double *d_x) {
  double product = x[0];
  for (int i = 1; i < *n; product *= x[i++]) d_x[i] = d_x[i] * product + x[i] * d_x[i - 1];
}

static __attribute__((noinline)) double inner(double a, double *out) {
  double local[3] = {a, a * a, 1}, work[3];
  return squash(3, 0.7, local, 1, out, work);
}

void kernel(const double *x, double *y) {
  double u[8], work[8], fixed[2] = {0.5, 1.5};
  for (int i = 0; i < 8; i++) u[i] = work[i] = x[i] * x[(i + 1) % 8];
  double sum = squash(4, x[0], x, 2, y, work);
  for (int round = 0; round < 3; round++) {
    sum += squash(3, sum * 0.1, u, 3, u + 1, work);
    int n = 4 - round;
    chain_(&n, u + 4);
    u[n] += 0.3 * sum;
  }
  y[0] += inner(u[7], u) * squash(2, x[3], fixed, 1, u + 4, work);
  noise(u + 1, 2);
  y[1] *= u[0] + u[1] * x[2], y[2] += u[5] * sum, y[3] *= u[3];
}
