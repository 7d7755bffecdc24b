// Eigen's kernels for two matrices, in terms of the primitives. Each takes its template arguments
// first, and leaves out the last arguments, which only say how to block.

// A matrix as Eigen passes it: by its first element, with a stride that may be negative.
static INLINE Matrix F(operand)(long mode, long order, long rows, long columns, const T *data,
                                long stride) {
  long form = mode & EIGEN_LOWER ? LOWER : mode & EIGEN_UPPER ? UPPER : GENERAL;
  if (order) form ^= TRANSPOSED ^ (form ? TRIANGULAR : 0);
  form |= (mode & EIGEN_UNIT ? UNIT : 0) | (mode & EIGEN_STRICT ? STRICT : 0);
  Matrix a = F(matrix)(form, rows, columns, data, stride);
  return a.data += MIN(stride, 0) * (a.columns - 1), a;
}

#define FACTORS const T *a, long lda, const T *b, long ldb, T *c, long step, long ldc

KERNEL(void, gemm, long a_order, long, long b_order, long, long, long,
       long m, long n, long k, FACTORS, T alpha) {
  F(add_product)(alpha, F(operand)(0, a_order, m, k, a, lda), F(operand)(0, b_order, k, n, b, ldb),
                 F(operand)(0, 0, m, n, c, ldc));
}

// Only a triangle of C is added to.
KERNEL(void, gemmt, long a_order, long, long b_order, long, long, long, long mode, long,
       long n, long k, FACTORS, const T *alpha) {
  F(add_product)(*alpha, F(operand)(0, a_order, n, k, a, lda), F(operand)(0, b_order, k, n, b, ldb),
                 F(operand)(mode, 0, n, n, c, ldc));
}

KERNEL(void, trmm, long mode, long is_left, long a_order, long, long b_order, long, long, long, long,
       long m, long n, long k, FACTORS, const T *alpha) {
  F(add_product)(*alpha, F(operand)(is_left ? mode : 0, a_order, m, k, a, lda),
                 F(operand)(is_left ? 0 : mode, b_order, k, n, b, ldb), F(operand)(0, 0, m, n, c, ldc));
}

static INLINE Matrix F(factor)(long is_symmetric, long order, long rows, long columns, const T *data,
                               long stride) {
  Matrix a = F(operand)(is_symmetric ? EIGEN_LOWER : 0, order, rows, columns, data, stride);
  return F(toggled)(a, is_symmetric ? SYMMETRIC : 0);
}

KERNEL(void, symm, long a_order, long is_left, long, long b_order, long, long, long, long,
       long m, long n, FACTORS, const T *alpha) {
  long k = is_left ? m : n;
  F(add_product)(*alpha, F(factor)(is_left, a_order, m, k, a, lda),
                 F(factor)(!is_left, b_order, k, n, b, ldb), F(operand)(0, 0, m, n, c, ldc));
}

KERNEL(void, trsm, long side, long mode, long, long order, long, long,
       long n, long count, const T *a, long lda, T *b, long step, long ldb) {
  Matrix triangle = F(operand)(mode, order, n, n, a, lda);
  if (side == ON_THE_LEFT) F(solve_in_place)(triangle, F(operand)(0, 0, n, count, b, ldb));
  else F(solve_in_place)(F(transposed)(triangle), F(operand)(0, 1, n, count, b, ldb));
}
