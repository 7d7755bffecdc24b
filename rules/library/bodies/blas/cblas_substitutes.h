// What stands in for the routines of CBLAS. A caller's 32-bit integers are widened on the way here.
#undef X
#if IS_COMPLEX
#define X(x) (*(x))
#else
#define X(x) (x)
#endif

#ifndef Integer
#define Integer long
#define Scalar SCALAR
#define Option int
#define ORDER int order,
#define N(n) (n)
#define LENGTH(n) (n)
#define OPERATION(o) operation_for(o)
#define TRIANGLE(o) ((o) == LOWER_TRIANGLE ? LOWER : (o) == UPPER_TRIANGLE ? UPPER : INVALID)
#define DIAGONAL(o) ((o) == UNIT_DIAGONAL ? UNIT : (o) == OWN_DIAGONAL ? GENERAL : INVALID)
#define SIDE(o) ((o) == LEFT_SIDE ? GENERAL : (o) == RIGHT_SIDE ? TRANSPOSED : INVALID)
#define LAID(form) in_layout(order, form)

static INLINE long operation_for(int option) {
  if (option == NO_TRANSPOSE) return GENERAL;
  if (option == TRANSPOSE) return TRANSPOSED;
  if (option == CONJUGATE_TRANSPOSE) return TRANSPOSED | CONJUGATED;
  return option == CONJUGATE ? CONJUGATED : INVALID;
}
#endif

#include "substitutes.h"

#if IS_COMPLEX
SUBSTITUTE(void, dotu_sub, Integer n, VECTOR(x), VECTOR(y), T *result) {
  *result = F(dot)(GENERAL, n, x, incx, y, incy);
}
SUBSTITUTE(void, dotc_sub, Integer n, VECTOR(x), VECTOR(y), T *result) {
  *result = F(dot)(CONJUGATED, n, x, incx, y, incy);
}
#endif
