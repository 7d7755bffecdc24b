// The functions that slopes call, such as the Bessel functions of the neighbouring orders. They
// take doubles alone, go on where GSL's domain ends, and never trip its error handler.

#define GSL(name) gsl_sf_##name

// The arm of a formula that is not chosen passes NaN, for which GSL might iterate to its limit.
#define NEIGHBOUR(name, parameters, sum_of_arguments, formula)   \
  double neighbour_##name parameters IN_GSL(#name);              \
  double neighbour_##name parameters {                           \
    if (__builtin_isnan(sum_of_arguments)) return __builtin_nan(""); \
    begin_quiet();                                               \
    double value = formula;                                      \
    end_quiet();                                                 \
    return value;                                                \
  }
#define OF_1(name, formula) NEIGHBOUR(name, (double x), x, formula)
#define OF_2(name, formula) NEIGHBOUR(name, (double n, double x), n + x, formula)
#define OF_3(name, formula) NEIGHBOUR(name, (double n, double a, double x), n + a + x, formula)

static int is_whole(double n) { return __builtin_fabs(n) < 1e9 && n == (int)n; }
static double parity(double n) { return (int)n % 2 ? -1 : 1; }

static double modified(double n, double x, int is_scaled) {
  if (is_whole(n)) return is_scaled ? GSL(bessel_In_scaled)(n, x) : GSL(bessel_In)(n, x);
  double order = __builtin_fabs(n), sine = __builtin_sin(order * PI);
  double regular = is_scaled ? GSL(bessel_Inu_scaled)(order, x) : GSL(bessel_Inu)(order, x);
  if (n > 0) return regular;
  if (x == 0) return sine * __builtin_inf();
  double scale = __builtin_exp(is_scaled ? -2 * x : -x);
  return regular + 2 / PI * sine * GSL(bessel_Knu_scaled)(order, x) * scale;
}

OF_2(J, is_whole(n) ? GSL(bessel_Jn)(n, x) : GSL(bessel_Jnu)(n, x))
OF_2(Y, is_whole(n) ? GSL(bessel_Yn)(n, x) : GSL(bessel_Ynu)(n, x))
OF_2(I, modified(n, x, 0))
OF_2(I_scaled, modified(n, x, 1))
OF_2(K, is_whole(n) ? GSL(bessel_Kn)(n, x) : GSL(bessel_Knu)(__builtin_fabs(n), x))
OF_2(K_scaled,
     is_whole(n) ? GSL(bessel_Kn_scaled)(n, x) : GSL(bessel_Knu_scaled)(__builtin_fabs(n), x))
OF_2(lnK, GSL(bessel_lnKnu)(__builtin_fabs(n), x))

// A negative order or degree comes with a factor of zero.
OF_2(j, n < 0 ? 0 : GSL(bessel_jl)(n, __builtin_fabs(x)) * (x < 0 ? parity(n) : 1))
OF_2(y, n < 0 ? 0 : GSL(bessel_yl)(n, x))
OF_2(i_scaled, n < 0 ? 0 : GSL(bessel_il_scaled)(n, x))
OF_2(k_scaled, n < 0 ? 0 : GSL(bessel_kl_scaled)(n, x))
OF_2(hermite, n < 0 ? 0 : GSL(hermite)(n, x))
OF_2(hermite_prob, n < 0 ? 0 : GSL(hermite_prob)(n, x))
OF_3(gegenbauer, n < 0 ? 0 : GSL(gegenpoly_n)(n, a, x))
OF_3(laguerre, n < 0 ? 0 : GSL(laguerre_n)(n, a, x))
OF_2(Q, GSL(legendre_Ql)(n, x))

// The reflection formula's cotangent has period 1, so it is read off between 0 and 1.
static double polygamma(int n, double x) {
  if (x > 0 || n < 2) return GSL(psi_n)(n, x);
  double part = x - __builtin_floor(x);
  return GSL(psi_n)(n, part) + parity(n) * (GSL(psi_n)(n, 1 - x) - GSL(psi_n)(n, 1 - part));
}
OF_2(psi, polygamma(n, x))
OF_2(lnbeta, GSL(lnbeta)(n, x))
OF_2(zeta, GSL(hzeta)(n, x))
OF_1(hazard, GSL(hazard)(x))

static double exponential_integral(int n, double x) {
  if (n == 1 && x == 0) return __builtin_inf();
  if (n > 0) return GSL(expint_En)(n, x);
  return (__builtin_exp(-x) - (n ? n * exponential_integral(n + 1, x) : 0)) / x;
}
OF_2(E, exponential_integral(n, x))

enum { FULL_PRECISION };
OF_1(Ai, GSL(airy_Ai)(x, FULL_PRECISION))
OF_1(Bi, GSL(airy_Bi)(x, FULL_PRECISION))
OF_1(Ai_deriv, GSL(airy_Ai_deriv)(x, FULL_PRECISION))
OF_1(Bi_deriv, GSL(airy_Bi_deriv)(x, FULL_PRECISION))
OF_1(Ai_scaled, GSL(airy_Ai_scaled)(x, FULL_PRECISION))
OF_1(Bi_scaled, GSL(airy_Bi_scaled)(x, FULL_PRECISION))
OF_1(Ai_deriv_scaled, GSL(airy_Ai_deriv_scaled)(x, FULL_PRECISION))
OF_1(Bi_deriv_scaled, GSL(airy_Bi_deriv_scaled)(x, FULL_PRECISION))
OF_2(ellint_F, GSL(ellint_F)(n, x, FULL_PRECISION))
OF_2(ellint_D, GSL(ellint_D)(n, x, FULL_PRECISION))

OF_2(hyperg_0F1, GSL(hyperg_0F1)(n, x))
OF_3(hyperg_1F1, GSL(hyperg_1F1)(n, a, x))
OF_3(hyperg_U, GSL(hyperg_U)(n, a, x))
NEIGHBOUR(hyperg_2F1, (double a, double b, double c, double x), a + b + c + x,
          GSL(hyperg_2F1)(a, b, c, x))

double gsl_ran_binomial_pdf(unsigned successes, double chance, unsigned trials);
OF_3(binomial, n < 0 || x < 0 ? 0 : gsl_ran_binomial_pdf(n, a, x))
