// What stands in for Numba's wrappers of BLAS, for one type of element. Each gives 0.

static INLINE int F(xxdot)(char conjugates, long n, T *x, T *y, T *result) {
  return *result = F(dot)(conjugates ? CONJUGATED : GENERAL, n, x, 1, y, 1), 0;
}

static INLINE int F(xxnrm2)(long n, R *x, long step, R *result) {
#if IS_COMPLEX
  R real, imaginary;
  _Generic(real, float: sxxnrm2, double: dxxnrm2)(n, x, 2 * step, &real);
  _Generic(real, float: sxxnrm2, double: dxxnrm2)(n, x + 1, 2 * step, &imaginary);
  return *result = __builtin_hypot(real, imaginary), 0;
#else
  return *result = F(norm_primitive)(SPREAD(F(row)(n, x, step))), 0;
#endif
}

static INLINE int F(xxgemv)(char turn, long m, long n, T *alpha, T *a, long lda, T *x, T *beta,
                            T *y) {
  Matrix whole = F(toggled)(F(matrix)(GENERAL, m, n, a, lda), operation_of(turn));
  return F(gemv)(*alpha, whole, x, 1, *beta, y, 1), 0;
}

static INLINE int F(xxgemm)(char first, char second, long m, long n, long k, T *alpha, T *a,
                            long lda, T *b, long ldb, T *beta, T *c, long ldc) {
  F(gemm)(*alpha, F(matrix)(operation_of(first), m, k, a, lda),
          F(matrix)(operation_of(second), k, n, b, ldb), *beta, F(matrix)(GENERAL, m, n, c, ldc));
  return 0;
}
