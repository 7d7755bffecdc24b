// First and second derivatives of each of GSL's functions that has slopes, against differences.
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_math.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_sf.h>
#include <stdio.h>

// Each special function is called in its plain form, or in both.
#define SF(name, ...) CALL(gsl_sf_##name(__VA_ARGS__))
#define BOTH(name, ...) SF(name, __VA_ARGS__) CALL((gsl_sf_##name##_e(__VA_ARGS__, &r), r.val))
#define TAILS(name, ...)                                                                    \
  CALL(gsl_cdf_##name##_P(x, ##__VA_ARGS__)) CALL(gsl_cdf_##name##_Q(x, ##__VA_ARGS__))     \
  CALL(gsl_cdf_##name##_Pinv(x, ##__VA_ARGS__)) CALL(gsl_cdf_##name##_Qinv(x, ##__VA_ARGS__))
#define PDF(name, ...) CALL(gsl_ran_##name##_pdf(__VA_ARGS__))
#define SCALED(name) TAILS(name, s) PDF(name, x, s)
#define MODE GSL_PREC_DOUBLE

// x is between 0 and 1, s is above 1, and z may be negative or zero.
#define ALL                                                                                       \
  SF(exp, z) SF(expm1, z) SF(exprel, z) SF(log, x) SF(log_abs, -x) SF(log_1plusx, x) SF(sin, z)   \
  SF(cos, z) SF(sinc, z) SF(lnsinh, x) SF(lncosh, z) SF(hypot, x, s) BOTH(pow_int, z, 3)          \
  CALL(gsl_pow_int(s, -2)) CALL(gsl_pow_2(z) + gsl_pow_3(z) + gsl_pow_4(z) + gsl_pow_5(z))        \
  CALL(gsl_pow_6(x) + gsl_pow_7(x) + gsl_pow_8(x) + gsl_pow_9(x)) CALL(gsl_sf_fact(3) * x)        \
  BOTH(bessel_J0, z) SF(bessel_J1, z) SF(bessel_Y0, x) SF(bessel_Y1, x) SF(bessel_I0, z)          \
  SF(bessel_I1, z) SF(bessel_K0, x) BOTH(bessel_K1, x) BOTH(bessel_Jn, -3, z) SF(bessel_Yn, 0, x) \
  SF(bessel_In, 0, z) SF(bessel_Kn, -2, x) BOTH(bessel_Jnu, 0.3, s) SF(bessel_Ynu, 0.3, s)        \
  SF(bessel_Inu, 0.3, s) SF(bessel_Knu, 0.3, s) SF(bessel_lnKnu, 0.3, s)                          \
  SF(bessel_I0_scaled, -s) SF(bessel_I1_scaled, -s) SF(bessel_K0_scaled, s)                       \
  SF(bessel_K1_scaled, s) SF(bessel_In_scaled, 2, -s) SF(bessel_Kn_scaled, 2, s)                  \
  SF(bessel_Inu_scaled, 0.3, s) SF(bessel_Knu_scaled, 0.3, s) SF(bessel_j0, z) SF(bessel_j1, z)   \
  SF(bessel_j2, z) SF(bessel_jl, 3, s) SF(bessel_y0, s) SF(bessel_y1, s) SF(bessel_y2, s)         \
  SF(bessel_yl, 3, s) SF(bessel_i0_scaled, -s) SF(bessel_i1_scaled, s) SF(bessel_i2_scaled, -s)   \
  SF(bessel_il_scaled, 3, s) SF(bessel_k0_scaled, s) SF(bessel_k1_scaled, s)                      \
  SF(bessel_k2_scaled, s) SF(bessel_kl_scaled, 0, s) BOTH(airy_Ai, z, MODE) SF(airy_Bi, z, MODE)  \
  SF(airy_Ai_deriv, z, MODE) SF(airy_Bi_deriv, z, MODE) SF(airy_Ai_scaled, s, MODE)               \
  SF(airy_Bi_scaled, s, MODE) SF(airy_Ai_deriv_scaled, s - 2, MODE)                               \
  SF(airy_Bi_deriv_scaled, s, MODE) SF(gamma, -x) SF(lngamma, s) SF(gammainv, z) SF(psi, -x - 2)  \
  SF(psi_1, -x) SF(psi_n, 2, s) SF(beta, x, s) SF(lnbeta, x, s) SF(poch, x, s) SF(lnpoch, x, s)   \
  SF(gamma_inc, -0.5, s - 1) SF(gamma_inc_P, 2.5, s) SF(gamma_inc_Q, 2.5, x)                      \
  BOTH(beta_inc, 2.5, 0.7, x) SF(zeta, s) SF(zetam1, -s) SF(hzeta, s, x) SF(erf, z) SF(erfc, z)   \
  SF(log_erfc, 9 * z) SF(erf_Z, z) SF(erf_Q, z) SF(hazard, z) SF(hazard, 80 * s) SF(dawson, z)             \
  SF(expint_E1, -x) SF(expint_E2, x) SF(expint_En, 0, x) SF(expint_En, 3, x) SF(expint_Ei, x)     \
  SF(expint_E1_scaled, x) SF(expint_Ei_scaled, x) SF(expint_3, x) SF(Si, z) SF(Ci, x) SF(Shi, z)  \
  SF(Chi, x) SF(atanint, z) SF(dilog, z) SF(clausen, s) SF(lambert_W0, z / 9)                     \
  SF(lambert_Wm1, -x / 4) SF(debye_1, x / 10) SF(debye_2, s) SF(debye_3, x / 10) SF(debye_4, s)   \
  SF(legendre_P1, z) SF(legendre_P2, z) SF(legendre_P3, z) SF(legendre_Pl, 5, z / 3)              \
  SF(legendre_Q0, s) SF(legendre_Q1, x) SF(legendre_Ql, 2, s) BOTH(legendre_Plm, 4, 3, x)         \
  SF(legendre_sphPlm, 5, 2, z / 3) SF(legendre_sphPlm, 3, 0, x) BOTH(gegenpoly_n, 4, 0, x)        \
  SF(laguerre_n, 3, 0.5, z) SF(hermite, 3, z) SF(hermite_prob, 1, z) SF(ellint_Kcomp, z / 3, MODE) \
  SF(ellint_Ecomp, z / 3, MODE) SF(ellint_Dcomp, z / 3, MODE) BOTH(ellint_F, s, z / 3, MODE)      \
  SF(ellint_E, s, z / 3, MODE) SF(ellint_D, s, z / 3, MODE) SF(hyperg_0F1, 1.3, z)                \
  SF(hyperg_1F1, 0.4, 1.3, z) SF(hyperg_U, 0.4, 1.3, s) BOTH(hyperg_2F1, 0.4, 1.3, 2.1, z / 3)    \
  TAILS(ugaussian) PDF(ugaussian, z) SCALED(gaussian) SCALED(exponential) SCALED(laplace)         \
  SCALED(cauchy) SCALED(logistic) SCALED(rayleigh) TAILS(lognormal, z, s) PDF(lognormal, x, z, s) \
  TAILS(weibull, s, 1 + x) PDF(weibull, x, s, 3 + z) TAILS(gamma, 2.5, s)                         \
  PDF(gamma, x, s, 3 + z) PDF(gamma, -x, s, s) TAILS(chisq, 3) PDF(chisq, x, s)                   \
  TAILS(beta, 2.5, 1.5) PDF(beta, x, s, 3 + z) TAILS(tdist, 4) PDF(tdist, z, s)                   \
  PDF(poisson, 0, s) PDF(poisson, 3, s) CALL(gsl_cdf_poisson_P(2, s))                             \
  CALL(gsl_cdf_poisson_Q(2, s)) PDF(binomial, 2, x, 5) PDF(binomial, 0, x, 1)                     \
  CALL(gsl_cdf_binomial_P(2, x, 5)) CALL(gsl_cdf_binomial_Q(2, x, 5))

#define CALL(call) #call,
static const char *names[] = {ALL};
enum { COUNT = sizeof names / sizeof *names };
#undef CALL

static void values(double x, double s, double z, double *y) {
  gsl_sf_result r;
#define CALL(call) *y++ = call;
  ALL
}

extern int enzyme_const;
double __enzyme_fwddiff(void *, ...);
static void along(double t, const double *at, double *y) {
  values(at[0] + 0.3 * t, at[1] + 0.7 * t, at[2] + t, y);
}
static void slopes(double t, const double *at, double *d_y) {
  double y[COUNT];
  __enzyme_fwddiff((void *)along, t, 1.0, enzyme_const, at, y, d_y);
}

static int compare(const char *what, void f(double, const double *, double *), const double *at,
                   const double *got) {
  double h = 1e-3, near[4][COUNT];
  int failures = 0;
  f(-2 * h, at, near[0]), f(-h, at, near[1]), f(h, at, near[2]), f(2 * h, at, near[3]);
  for (int i = 0; i < COUNT; i++) {
    double want = (near[0][i] - 8 * near[1][i] + 8 * near[2][i] - near[3][i]) / (12 * h);
    if (fabs(got[i] - want) <= 1e-6 * (fabs(want) + 0.01)) continue;
    failures++, printf("%s of %s at x = %g: %.12g, not %.12g\n", what, names[i], *at, got[i], want);
  }
  return failures;
}

// The function is a float, and its slope's neighbours underflow.
static double edges(double x) { return gsl_sf_bessel_I0(x) + gsl_sf_bessel_In(2, 1e160 * x); }

int main(void) {
  static const double points[][3] = {{0.37, 1.6, 0}, {0.71, 2.9, -1.7}, {0.22, 1.3, 1.4}};
  int failures = 0;
  for (int p = 0; p < 3; p++) {
    double first[COUNT], second[COUNT];
    __enzyme_fwddiff((void *)slopes, 0.0, 1.0, enzyme_const, points[p], first, second);
    failures += compare("slope", along, points[p], first);
    failures += compare("curvature", slopes, points[p], second);
  }
  double slope = __enzyme_fwddiff((void *)edges, 3e-308, 1.0);
  if (!(fabs(slope / 7.5e11 - 1) < 1e-12)) failures++, printf("at the edge: %g\n", slope);
  return failures || gsl_set_error_handler(0);
}
