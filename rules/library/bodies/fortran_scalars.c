// Bodies that stand in for flang's runtime where it computes with single numbers.
#define HOME "fortran_scalars"

#include "fortran/descriptors.h"

#define POWER(name, T, Integer)                                             \
  BODY(T, name, T base, Integer power) {                                    \
    T result = 1;                                                           \
    for (size_t left = power < 0 ? -(size_t)power : power; left;) {         \
      if (left & 1) result *= base;                                         \
      if (left >>= 1) base *= base;                                         \
    }                                                                       \
    return power < 0 ? 1 / result : result;                                 \
  }
#define POWERS(name, T) POWER(name##i, T, int) POWER(name##k, T, Index)
POWERS(complex_power4, float _Complex) POWERS(complex_power8, double _Complex)
#ifdef __SIZEOF_FLOAT128__
POWERS(power16, __float128)
#else
POWERS(power16, long double)
#endif

HELPER int exponent_in_range(Index power) { return power > 99999 ? 99999 : power < -99999 ? -99999 : power; }

#define SCALARS(T, kind, suffix, digits)                                                      \
  POWERS(power##kind, T)                                                                      \
  BODY(T, mod##kind, T a, T p) {                                                              \
    REQUIRE(p != 0, "MOD or MODULO with P = 0");                                              \
    return __builtin_fmod##suffix(a, p);                                                      \
  }                                                                                           \
  BODY(T, modulo##kind, T a, T p) {                                                           \
    T rest = mod##kind(a, p);                                                                 \
    return (p > 0 ? rest < 0 : rest > 0) ? rest + p : rest;                                   \
  }                                                                                           \
  BODY(T, scale##kind, T x, Index power) { return __builtin_ldexp##suffix(x, exponent_in_range(power)); } \
  BODY(T, fraction##kind, T x) {                                                              \
    int exponent;                                                                             \
    return __builtin_isinf(x) ? __builtin_nan("") : __builtin_frexp##suffix(x, &exponent);    \
  }                                                                                           \
  BODY(T, set_exponent##kind, T x, Index power) { return scale##kind(fraction##kind(x), power); } \
  BODY(T, rrspacing##kind, T x) { return __builtin_fabs##suffix(set_exponent##kind(x, digits)); } \
  BODY(T, nearest##kind, T x, bool up) {                                                      \
    return __builtin_nextafter##suffix(x, up ? __builtin_inf() : -__builtin_inf());           \
  }
SCALARS(float, 4, f, __FLT_MANT_DIG__)
SCALARS(double, 8, , __DBL_MANT_DIG__)
SCALARS(long double, 10, l, __LDBL_MANT_DIG__)

// Laplace's continued fraction takes over before the product loses digits. The runtime, too, has
// only double precision for each kind.
HELPER double erfc_scaled(double x) {
  if (x < 4) return __builtin_exp(x * x) * __builtin_erfc(x);
  double tail = x;
  for (int n = 24; n > 0; n--) tail = x + 0.5 * n / tail;
  return 0.56418958354775628695 / tail;
}
BODY(float, erfc_scaled4, float x) { return erfc_scaled(x); }
BODY(double, erfc_scaled8, double x) { return erfc_scaled(x); }
BODY(long double, erfc_scaled10, long double x) { return erfc_scaled(x); }

// For Cray pointers.
BODY(size_t, take_block, size_t bytes) { return (size_t)malloc(bytes); }
BODY(void, free_block, size_t block) { free((void *)block); }
