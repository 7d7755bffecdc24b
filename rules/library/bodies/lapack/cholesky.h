// The primitive that factors A = L L' and solves A X = B, and its derivatives.

// The bodies see a failure by an element of the diagonal that is not positive.
long F(cholesky_primitive)(TAKES(a), TAKES(b)) {
  Matrix a = TAKEN(a);
  long info = CALL(potrf, AS_OPTION(a.form & LOWER ? 'l' : 'u'), AS_INTEGER(a.rows), AS_MATRIX(a));
  if (info && AT(a, info - 1, info - 1) > 0) AT(a, info - 1, info - 1) = 0;
  if (!info && b_rows > 0 && b_columns > 0) F(cholesky_solve)(a, TAKEN(b));
  return info;
}

static INLINE bool F(is_definite)(Matrix l) {
  bool holds = 1;
  for (long i = 0; i < l.rows; i++) holds &= AT(l, i, i) > 0;
  return holds;
}

static INLINE void F(halve_diagonal)(Matrix a) {
  for (long i = 0; i < a.rows; i++) AT(a, i, i) /= 2;
}

// As for LU.
#define CHOLESKY_BLOCKS                                                                            \
  long size = MIN(PANEL, l.rows - j), next = j + size, below = l.rows - next;                      \
  Matrix l11 = F(part)(F(block)(l, j, j, size, size), LOWER);                                      \
  Matrix d11 = F(part)(F(block)(d, j, j, size, size), LOWER);                                      \
  Matrix l21 = F(block)(l, next, j, below, size), d21 = F(block)(d, next, j, below, size);         \
  Matrix d22 = F(part)(F(block)(d, next, next, below, below), LOWER)

static INLINE void F(push_cholesky)(Matrix l, Matrix d) {
  for (long j = 0; j < l.rows; j += PANEL) {
    CHOLESKY_BLOCKS;
    Matrix f = F(fresh)(STRONG, size, size);
    FOR_LOWER(f, i, k) AT(f, i, k) = AT(f, k, i) = AT(d11, i, k), AT(d11, i, k) = 0;
    F(solve)(l11, f), F(solve_right)(F(transposed)(l11), f), F(halve_diagonal)(f);
    F(product)(1, l11, F(part)(f, LOWER), d11), free_buffer(f.data);
    F(product)(-1, l21, F(transposed)(d11), d21), F(solve_right)(F(transposed)(l11), d21);
    F(product)(-1, d21, F(transposed)(l21), d22), F(product)(-1, l21, F(transposed)(d21), d22);
  }
}

// Until the end, the finished part has twice its diagonal, and so acts as a symmetric matrix.
static INLINE void F(pull_cholesky)(Matrix l, Matrix d) {
  for (long j = (l.rows - 1) & -PANEL; j >= 0; j -= PANEL) {
    CHOLESKY_BLOCKS;
    F(product)(-1, F(toggled)(d22, SYMMETRIC), l21, d21), F(solve_right)(l11, d21);
    F(product)(-1, F(transposed)(d21), l21, d11);
    Matrix f = F(zeros)(STRONG, size, size);
    F(product)(1, F(transposed)(l11), d11, F(part)(f, LOWER));
    FOR_LOWER(f, i, k) AT(f, k, i) = AT(f, i, k);
    F(solve)(F(transposed)(l11), f), F(solve_right)(l11, f);
    FOR_LOWER(f, i, k) AT(d11, i, k) = AT(f, i, k);
    free_buffer(f.data);
  }
  F(halve_diagonal)(d);
}

BODY(cholesky, tangent, TAKES_DUAL(a), TAKES_DUAL(x)) {
  Matrix l = F(as_lower)(TAKEN(a)), d = F(as_lower)(SLOPE(a));
  if (!F(is_definite)(l)) return F(undefined)(d, UNFINISHED);
  if (x_rows > 0 && x_columns > 0)
    F(product)(-1, F(toggled)(d, SYMMETRIC), TAKEN(x), SLOPE(x)), F(cholesky_solve)(l, SLOPE(x));
  if (!F(is_always_zero)(d)) F(push_cholesky)(l, d);
}

BODY(cholesky, adjoint, TAKES_DUAL(a), TAKES_DUAL(x)) {
  Matrix l = F(as_lower)(TAKEN(a)), d = F(as_lower)(SLOPE(a));
  if (!F(is_definite)(l)) return F(undefined)(d, UNFINISHED | BACKWARDS);
  if (!F(is_always_zero)(d)) F(pull_cholesky)(l, d);
  if (x_rows < 1 || x_columns < 1) return;
  F(cholesky_solve)(l, SLOPE(x));
  F(product)(-1, SLOPE(x), F(transposed)(TAKEN(x)), F(toggled)(d, SYMMETRIC));
}
