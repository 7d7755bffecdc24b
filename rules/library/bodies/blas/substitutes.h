// The functions that stand in for the library's. The interface says how it passes each argument:
//
//   Integer, Scalar, Option   the types, and ORDER a first parameter for the layout, if any
//   N(n), X(alpha), LENGTH(n) their values; the last is a vector's length, which may be very large
//   OPERATION(o), TRIANGLE(o), DIAGONAL(o), SIDE(o)   the forms that options stand for
//   LAID(form)                that form in the call's layout
#ifndef SUBSTITUTE
#define SUBSTITUTE(result, name, ...)                                                              \
  DEFINE_SUBSTITUTE(TYPED(#name), result F(name##_substitute)(__VA_ARGS__))
#define VECTOR(x) T *x, Integer inc##x
#define MATRIX(a) T *a, Integer ld##a
#define ROW(x) F(row)(LENGTH(n), x, N(inc##x))
#define COLUMN(x, n) F(column)(N(n), x, N(inc##x))
#define GRID(form, m, n, a) F(matrix)(LAID(form), m, n, a, N(ld##a))
#define TRIANGLE_FORM (TRIANGLE(part) | OPERATION(turn) | DIAGONAL(unit))
#define SIDE_SIZE (SIDE(side) ? N(n) : N(m))
#endif

SUBSTITUTE(void, axpy, Integer n, Scalar alpha, VECTOR(x), VECTOR(y)) {
  F(axpy)(LENGTH(n), X(alpha), x, N(incx), y, N(incy));
}

SUBSTITUTE(void, gemv, ORDER Option turn, Integer m, Integer n, Scalar alpha, MATRIX(a), VECTOR(x),
           Scalar beta, VECTOR(y)) {
  Matrix whole = F(toggled)(GRID(GENERAL, N(m), N(n), a), OPERATION(turn));
  F(gemv)(X(alpha), whole, x, N(incx), X(beta), y, N(incy));
}

SUBSTITUTE(void, gemm, ORDER Option first, Option second, Integer m, Integer n, Integer k,
           Scalar alpha, MATRIX(a), MATRIX(b), Scalar beta, MATRIX(c)) {
  F(gemm)(X(alpha), GRID(OPERATION(first), N(m), N(k), a), GRID(OPERATION(second), N(k), N(n), b),
          X(beta), GRID(GENERAL, N(m), N(n), c));
}

#if !IS_COMPLEX
// Level 1

SUBSTITUTE(T, dot, Integer n, VECTOR(x), VECTOR(y)) {
  return F(dot)(GENERAL, LENGTH(n), x, N(incx), y, N(incy));
}
SUBSTITUTE(T, nrm2, Integer n, VECTOR(x)) { return F(norm_primitive)(SPREAD(ROW(x))); }
SUBSTITUTE(T, asum, Integer n, VECTOR(x)) { return F(asum)(LENGTH(n), x, N(incx)); }
SUBSTITUTE(void, scal, Integer n, Scalar a, VECTOR(x)) { F(scal)(LENGTH(n), X(a), x, N(incx)); }
SUBSTITUTE(void, copy, Integer n, VECTOR(x), VECTOR(y)) { F(copy)(ROW(x), ROW(y)); }
SUBSTITUTE(void, swap, Integer n, VECTOR(x), VECTOR(y)) { F(swap)(ROW(x), ROW(y)); }
SUBSTITUTE(void, rotg, T *a, T *b, T *c, T *s) { F(rotg)(a, b, c, s); }
SUBSTITUTE(void, rotm, Integer n, VECTOR(x), VECTOR(y), T *h) { F(rotm)(ROW(x), ROW(y), h); }
SUBSTITUTE(void, rotmg, T *d1, T *d2, T *x1, Scalar y1, T *h) { F(rotmg)(d1, d2, x1, X(y1), h); }
SUBSTITUTE(void, rot, Integer n, VECTOR(x), VECTOR(y), Scalar c, Scalar s) {
  F(turn)(ROW(x), ROW(y), X(c), X(s), -X(s), X(c));
}
DEFINE_SUBSTITUTE("i" TYPED("amax"), long F(amax_substitute)(Integer n, VECTOR(x))) {
  return F(largest_primitive)(SPREAD(ROW(x)));
}
#if IS_SINGLE
DEFINE_SUBSTITUTE("dsdot", double wide_dot(Integer n, VECTOR(x), VECTOR(y))) {
  return F(wide_dot)(0, ROW(x), ROW(y));
}
DEFINE_SUBSTITUTE("sdsdot", T wide_sum(Integer n, Scalar start, VECTOR(x), VECTOR(y))) {
  return F(wide_dot)(X(start), ROW(x), ROW(y));
}
#endif

// Level 2

SUBSTITUTE(void, symv, ORDER Option part, Integer n, Scalar alpha, MATRIX(a), VECTOR(x),
           Scalar beta, VECTOR(y)) {
  F(gemv)(X(alpha), GRID(TRIANGLE(part) | SYMMETRIC, N(n), N(n), a), x, N(incx), X(beta), y,
          N(incy));
}

SUBSTITUTE(void, trmv, ORDER Option part, Option turn, Option unit, Integer n, MATRIX(a),
           VECTOR(x)) {
  F(trmm)(GENERAL, 1, GRID(TRIANGLE_FORM, N(n), N(n), a), COLUMN(x, n));
}

SUBSTITUTE(void, trsv, ORDER Option part, Option turn, Option unit, Integer n, MATRIX(a),
           VECTOR(x)) {
  F(solve)(GRID(TRIANGLE_FORM, N(n), N(n), a), COLUMN(x, n));
}

SUBSTITUTE(void, ger, ORDER Integer m, Integer n, Scalar alpha, VECTOR(x), VECTOR(y), MATRIX(a)) {
  F(add_product)(X(alpha), COLUMN(x, m), F(transposed)(COLUMN(y, n)), GRID(GENERAL, N(m), N(n), a));
}

SUBSTITUTE(void, syr, ORDER Option part, Integer n, Scalar alpha, VECTOR(x), MATRIX(a)) {
  Matrix column = COLUMN(x, n);
  F(add_product)(X(alpha), column, F(transposed)(column), GRID(TRIANGLE(part), N(n), N(n), a));
}

SUBSTITUTE(void, syr2, ORDER Option part, Integer n, Scalar alpha, VECTOR(x), VECTOR(y),
           MATRIX(a)) {
  F(syr2k)(X(alpha), COLUMN(x, n), COLUMN(y, n), 1, GRID(TRIANGLE(part), N(n), N(n), a));
}

// Level 3

SUBSTITUTE(void, symm, ORDER Option side, Option part, Integer m, Integer n, Scalar alpha,
           MATRIX(a), MATRIX(b), Scalar beta, MATRIX(c)) {
  F(symm)(SIDE(side), X(alpha), GRID(TRIANGLE(part), SIDE_SIZE, SIDE_SIZE, a),
          GRID(GENERAL, N(m), N(n), b), X(beta), GRID(GENERAL, N(m), N(n), c));
}

SUBSTITUTE(void, syrk, ORDER Option part, Option turn, Integer n, Integer k, Scalar alpha,
           MATRIX(a), Scalar beta, MATRIX(c)) {
  Matrix factor = GRID(OPERATION(turn), N(n), N(k), a);
  F(gemm)(X(alpha), factor, F(transposed)(factor), X(beta), GRID(TRIANGLE(part), N(n), N(n), c));
}

SUBSTITUTE(void, syr2k, ORDER Option part, Option turn, Integer n, Integer k, Scalar alpha,
           MATRIX(a), MATRIX(b), Scalar beta, MATRIX(c)) {
  F(syr2k)(X(alpha), GRID(OPERATION(turn), N(n), N(k), a), GRID(OPERATION(turn), N(n), N(k), b),
           X(beta), GRID(TRIANGLE(part), N(n), N(n), c));
}

SUBSTITUTE(void, trmm, ORDER Option side, Option part, Option turn, Option unit, Integer m,
           Integer n, Scalar alpha, MATRIX(a), MATRIX(b)) {
  F(trmm)(SIDE(side), X(alpha), GRID(TRIANGLE_FORM, SIDE_SIZE, SIDE_SIZE, a),
          GRID(GENERAL, N(m), N(n), b));
}

SUBSTITUTE(void, trsm, ORDER Option side, Option part, Option turn, Option unit, Integer m,
           Integer n, Scalar alpha, MATRIX(a), MATRIX(b)) {
  F(trsm)(SIDE(side), X(alpha), GRID(TRIANGLE_FORM, SIDE_SIZE, SIDE_SIZE, a),
          GRID(GENERAL, N(m), N(n), b));
}
#endif
