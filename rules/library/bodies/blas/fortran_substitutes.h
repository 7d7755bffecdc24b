// What stands in for the routines of Fortran's interface. A caller's integer may have 32 or 64
// bits, and its first half serves for all but the length of a vector.
#ifndef Integer
#define Integer const int *
#define Scalar const T *
#define Option const char *
#define ORDER
#define N(n) ((long)*(n))
#define X(x) (*(x))
#define LENGTH(n) (is_wide() ? *(const long *)(n) : *(n))
#define OPERATION(o) operation_of(*(o))
#define TRIANGLE(o) triangle_of(*(o))
#define DIAGONAL(o) diagonal_of(*(o))
#define SIDE(o) side_of(*(o))
#define LAID(form) (form)
#endif

#include "substitutes.h"

#if IS_COMPLEX
SUBSTITUTE(T, dotu, Integer n, VECTOR(x), VECTOR(y)) {
  return F(dot)(GENERAL, LENGTH(n), x, N(incx), y, N(incy));
}
SUBSTITUTE(T, dotc, Integer n, VECTOR(x), VECTOR(y)) {
  return F(dot)(CONJUGATED, LENGTH(n), x, N(incx), y, N(incy));
}
#endif
