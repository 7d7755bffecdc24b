// An integrator with only a tangent body, and a stepper with only an adjoint body.
#include <math.h>

typedef double Integrand(double t, void *data);
typedef double IntegrandSlope(double t, double *d_t, void *data, void *d_data, double *d_value);
typedef int Rates(int n, const double *y, double *k, void *data);
typedef int RatesSlope(int n, const double *y, double *d_y, double *k, double *d_k, void *data,
                       void *d_data);

double integrate(Integrand *, void *data, double end);
int advance(Rates *, void *data, int n, double *y);

void integrate_tangent(Integrand *f, IntegrandSlope *d_f, void *data, void *d_data, double end,
                       double *d_end, double sum, double *d_sum) {
  *d_sum = 0;
  for (int i = 0; i < 8; i++) {
    double part = (i + 0.5) / 8, d_t = *d_end * part, d_value;
    double value = d_f(end * part, &d_t, data, d_data, &d_value);
    *d_sum += (d_value * end + value * *d_end) / 8;
  }
}

void advance_adjoint(Rates *rates, RatesSlope *d_rates, void *data, void *d_data, int n,
                     const double *y, double *d_y) {
  double k[8], d_k[8];
  for (int i = 0; i < n; i++) d_k[i] = 0.1 * d_y[i];
  d_rates(n, y, d_y, k, d_k, data, d_data);
}

#ifndef GAIN
#define GAIN 1.5
#endif
static double gain;

static double damped(double t, void *data) {
  const double *p = data;
  return exp(-p[0] * t) * cos(p[1] * t) * GAIN;
}

static double square(double t, void *data) { return t * t; }

static int swing(int n, const double *y, double *k, void *data) {
  const double *p = data;
  k[0] = p[1] * y[1], k[1] = -p[0] * sin(y[0]);
  return 0;
}

#ifndef INTEGRAND
#define INTEGRAND damped
#endif

void kernel(const double *x, double *y) {
  double p[2] = {x[0] * x[1], x[2]}, state[2] = {x[3], x[4] * x[4]};
  gain = x[7];
  y[0] = integrate(INTEGRAND, p, x[5]);
  y[1] = integrate(square, 0, x[6] * y[0]);
  for (int step = 0; step < 20; step++) advance(swing, p, 2, state), p[1] *= 0.99;
  y[2] = state[0], y[3] = state[1] * x[7];
}
