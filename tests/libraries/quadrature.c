// Gradients and second derivatives of GSL's integrals, against those of their closed forms.
#include <gsl/gsl_integration.h>
#include <gsl/gsl_sf.h>
#include <math.h>
#include <stdio.h>

static double rate;
static double of(void *data) { return *(double *)data; }
static double decay(double t, void *data) { return exp(-rate * t); }
static double wave(double t, void *data) { return 1 + of(data) * sin(60 * t); }
static double power(double t, void *data) { return pow(t, of(data)); }
static double arc(double t, void *data) { return t / sqrt(of(data) * of(data) - t * t); }
static double planck(double t, void *data) { return t * t * t / (exp(t / of(data)) - 1); }
static double bell(double t, void *data) { return exp(-t * t * of(data)); }
static double step(double t, void *data) { return t < 0.3 ? of(data) : t * t; }
static double tail(double t, void *data) { return of(data) * t * gsl_sf_bessel_K0(t); }

static double edge(double t, void *data) { return pow(1.5 - t, -of(data)); }
static double kink(double t, void *data) { return fabs(t - of(data) * 0.9) * (t - of(data) * 0.9); }

static double key = -1, kept;
static double lazy(double t, void *data) {
  if (key != of(data)) key = of(data), kept = exp(key);
  return t * kept;
}

static double (*const integrands[])(double, void *) = {
    decay, wave, power, arc, planck, bell, step, tail, power, decay, decay, edge, kink, lazy};
enum { COUNT = sizeof integrands / sizeof *integrands };

// The wave and the first power have a parameter of 0, so their values are trivial.
static double integral(int which, double p, double q) {
  gsl_integration_workspace *space = gsl_integration_workspace_alloc(500);
  double data = which == 1 || which == 2 ? p - 0.75 : which == 3 ? q : which == 8 ? p - 1.25 : p;
  double value, error, lower = which == 0 ? p : which == 9 ? 1.5 : 0;
  gsl_function f = {integrands[which], &data};
  rate = p * q;
  if (which == 4) gsl_integration_qagiu(&f, 0, 0, 1e-10, 500, space, &value, &error);
  else if (which == 5) gsl_integration_qagi(&f, 0, 1e-10, 500, space, &value, &error);
  else if (which == 10) {
    gsl_integration_glfixed_table *table = gsl_integration_glfixed_table_alloc(15);
    value = gsl_integration_glfixed(&f, 0, q, table);
    gsl_integration_glfixed_table_free(table);
  } else gsl_integration_qags(&f, lower, which == 11 ? 1.5 : q, 1e-10, 1e-10, 500, space, &value,
                              &error);
  gsl_integration_workspace_free(space);
  return value * value;
}

static double closed(int which, double p, double q) {
  double r = p * q, value;
  switch (which) {
  case 0: value = (exp(-r * p) - exp(-r * q)) / r; break;
  case 1: value = q + (p - 0.75) * (1 - cos(60 * q)) / 60; break;
  case 2: value = pow(q, p + 0.25) / (p + 0.25); break;
  case 3: value = q; break;
  case 4: value = pow(M_PI * p, 4) / 15; break;
  case 5: value = sqrt(M_PI / p); break;
  case 6: value = 0.3 * p + (q * q * q - 0.027) / 3; break;
  case 7: value = p * (1 - q * gsl_sf_bessel_K1(q)); break;
  case 8: value = pow(q, p - 0.25) / (p - 0.25); break;
  case 9: value = (exp(-r * 1.5) - exp(-r * q)) / r; break;
  case 11: value = pow(1.5, 1 - p) / (1 - p); break;
  case 12: value = (pow(q - 0.9 * p, 3) - pow(0.9 * p, 3)) / 3; break;
  case 13: value = exp(p) * q * q / 2; break;
  default: value = (1 - exp(-r * q)) / r;
  }
  return value * value;
}

extern int enzyme_const;
typedef struct { double p, q; } Pair;
Pair __enzyme_autodiff(void *, ...);
double __enzyme_autodiff_one(void *, ...);
void __enzyme_fwddiff(void *, ...);

static double either(int is_closed, int which, double p, double q) {
  return is_closed ? closed(which, p, q) : integral(which, p, q);
}
static void gradient(int is_closed, int which, double p, double q, Pair *out) {
  *out = __enzyme_autodiff((void *)either, is_closed, which, p, q);
}

static int differs(int which, const char *what, double got, double want, double tolerance) {
  if (fabs(got - want) <= tolerance * (1 + fabs(want))) return 0;
  return printf("integral %d, %s: %.12g, not %.12g\n", which, what, got, want), 1;
}

static double given(const gsl_function *f, double end) {
  double value, error;
  size_t calls;
  gsl_integration_qng(f, 0, end, 1e-12, 1e-12, &value, &error, &calls);
  return value;
}

static double weighted(double p) {
  gsl_integration_fixed_workspace *table =
      gsl_integration_fixed_alloc(gsl_integration_fixed_laguerre, 30, 0, 1, 0, 0);
  double value;
  rate = p;
  gsl_integration_fixed(&(gsl_function){decay, 0}, &value, table);
  gsl_integration_fixed_free(table);
  return value;
}

// Only `main` names it.
static double line(double t, void *data) { return of(data) * t; }

int main(void) {
  double slope = 3, d_slope = 0;
  gsl_function f = {line, &slope}, d_f = {0, &d_slope};
  double d_end = __enzyme_autodiff_one((void *)given, &f, &d_f, 2.0);
  int failures = differs(-1, "in the end", d_end, 6, 1e-12);
  failures += differs(-1, "in the slope", d_slope, 2, 1e-12);
  failures += differs(-2, "in p", __enzyme_autodiff_one((void *)weighted, 1.0), -0.25, 1e-10);
  for (int which = 0; which < COUNT; which++) {
    Pair first[2], second[2];
    for (int k = 0; k < 2; k++)
      __enzyme_fwddiff((void *)gradient, k, which, 0.75, 0.6, 1.5, -0.8, &first[k], &second[k]);
    failures += differs(which, "in p", first[0].p, first[1].p, 1e-8);
    failures += differs(which, "in q", first[0].q, first[1].q, 1e-8);
    failures += differs(which, "second in p", second[0].p, second[1].p, 1e-7);
    failures += differs(which, "second in q", second[0].q, second[1].q, 1e-7);
  }
  return failures;
}
