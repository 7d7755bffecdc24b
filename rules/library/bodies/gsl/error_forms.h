// Substitutes for the forms that give a status and an estimate of the error, like `gsl_sf_erf_e`.
//
// The results are the library's, and the value gets the derivatives of the plain form. That form is
// declared pure, so it runs only where a slope needs its value.

typedef struct { double value, error; } Result;

#define LIST(...) __VA_ARGS__
#define FORMS(name, parameters, arguments)                                               \
  double gsl_sf_##name parameters __attribute__((const, nothrow));                       \
  int gsl_sf_##name##_e(LIST parameters, Result *);                                      \
  int evaluate_##name(Result *, LIST parameters) IN_GSL("evaluate." #name);              \
  int evaluate_##name(Result *result, LIST parameters) {                                 \
    return gsl_sf_##name##_e(LIST arguments, result);                                    \
  }                                                                                      \
  INLINE int gradalog_gsl_sf_##name##_e(LIST parameters, Result *result) {               \
    Result own;                                                                          \
    int status = evaluate_##name(&own, LIST arguments);                                  \
    result->value = with_slope(own.value, gsl_sf_##name arguments);                      \
    result->error = own.error;                                                           \
    return status;                                                                       \
  }

// By their parameters: X is a double, and N an integer or a mode.
#define X(name) FORMS(name, (double a), (a))
#define NX(name) FORMS(name, (int a, double b), (a, b))
#define XX(name) FORMS(name, (double a, double b), (a, b))
#define XN(name) FORMS(name, (double a, int b), (a, b))
#define XXN(name) FORMS(name, (double a, double b, int c), (a, b, c))
#define NNX(name) FORMS(name, (int a, int b, double c), (a, b, c))
#define NXX(name) FORMS(name, (int a, double b, double c), (a, b, c))
#define XXX(name) FORMS(name, (double a, double b, double c), (a, b, c))
#define XXXX(name) FORMS(name, (double a, double b, double c, double d), (a, b, c, d))

X(bessel_J0) X(bessel_J1) X(bessel_Y0) X(bessel_Y1) X(bessel_I0) X(bessel_I1) X(bessel_K0)
X(bessel_K1) X(bessel_I0_scaled) X(bessel_I1_scaled) X(bessel_K0_scaled) X(bessel_K1_scaled)
X(bessel_j0) X(bessel_j1) X(bessel_j2) X(bessel_y0) X(bessel_y1) X(bessel_y2) X(bessel_i0_scaled)
X(bessel_i1_scaled) X(bessel_i2_scaled) X(bessel_k0_scaled) X(bessel_k1_scaled) X(bessel_k2_scaled)
X(gamma) X(lngamma) X(gammainv) X(psi) X(psi_1) X(zeta) X(zetam1) X(erf) X(erfc) X(log_erfc)
X(erf_Z) X(erf_Q) X(hazard) X(dawson) X(expint_E1) X(expint_E2) X(expint_Ei) X(expint_E1_scaled)
X(expint_Ei_scaled) X(expint_3) X(Si) X(Ci) X(Shi) X(Chi) X(atanint) X(legendre_P1) X(legendre_P2)
X(legendre_P3) X(legendre_Q0) X(legendre_Q1) X(dilog) X(clausen) X(lambert_W0) X(lambert_Wm1)
X(debye_1) X(debye_2) X(debye_3) X(debye_4) X(exp) X(expm1) X(exprel) X(log) X(log_abs)
X(log_1plusx) X(sin) X(cos) X(sinc) X(lnsinh) X(lncosh)

NX(bessel_Jn) NX(bessel_Yn) NX(bessel_In) NX(bessel_Kn) NX(bessel_In_scaled) NX(bessel_Kn_scaled)
NX(bessel_jl) NX(bessel_yl) NX(bessel_il_scaled) NX(bessel_kl_scaled) NX(psi_n) NX(expint_En)
NX(legendre_Pl) NX(legendre_Ql) NX(hermite) NX(hermite_prob)

XX(bessel_Jnu) XX(bessel_Ynu) XX(bessel_Inu) XX(bessel_Knu) XX(bessel_Inu_scaled)
XX(bessel_Knu_scaled) XX(bessel_lnKnu) XX(beta) XX(lnbeta) XX(poch) XX(lnpoch) XX(gamma_inc)
XX(gamma_inc_P) XX(gamma_inc_Q) XX(hzeta) XX(hyperg_0F1) XX(hypot)

XN(pow_int) XN(airy_Ai) XN(airy_Bi) XN(airy_Ai_deriv) XN(airy_Bi_deriv) XN(airy_Ai_scaled)
XN(airy_Bi_scaled) XN(airy_Ai_deriv_scaled) XN(airy_Bi_deriv_scaled) XN(ellint_Kcomp)
XN(ellint_Ecomp) XN(ellint_Dcomp)

XXN(ellint_F) XXN(ellint_E) XXN(ellint_D)

NNX(legendre_Plm) NNX(legendre_sphPlm)

NXX(gegenpoly_n) NXX(laguerre_n)

XXX(beta_inc) XXX(hyperg_1F1) XXX(hyperg_U)

XXXX(hyperg_2F1)
