// Single steps and guards, for each type of element. R is the type of its parts.

// The derivative of `x[0]`, which is zero, does not exist.
void djump(long, long, long, double *x, long) OURS("eigen_solvers.djump");
void djump(long, long, long, double *x, long) {}

#define JUMP_BODY(role)                                                                            \
  INLINE void djump_##role(long, long, long, double *, double *, long)                             \
      OURS("eigen_solvers.djump." #role);                                                          \
  void djump_##role(long, long, long, double *, double *slope, long)
JUMP_BODY(tangent) { *slope = __builtin_nan(""); }
JUMP_BODY(adjoint) { dundefined(dvector(1, slope), NO_DIRECTION | BACKWARDS); }

#define HAS_SOLVERS
#define P d
#define R double
#define SCALAR "double"
#define IS_COMPLEX 0
#include "one_scalar.h"

#define P s
#define R float
#define SCALAR "float"
#define IS_COMPLEX 0
#include "one_scalar.h"

#undef HAS_SOLVERS
#define P e
#define R long double
#define SCALAR "long_double"
#define IS_COMPLEX 0
#include "one_scalar.h"

#define P z
#define R double
#define SCALAR "complex_double"
#define IS_COMPLEX 1
#include "one_scalar.h"

#define P c
#define R float
#define SCALAR "complex_float"
#define IS_COMPLEX 1
#include "one_scalar.h"

#define P w
#define R long double
#define SCALAR "complex_long_double"
#define IS_COMPLEX 1
#include "one_scalar.h"
