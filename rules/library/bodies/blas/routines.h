// The routines of BLAS in terms of the primitives and of plain loops, for any interface.
//
// Where alpha or beta is zero, BLAS does not read what it multiplies, which may then be anything.
// If the factor has a derivative, its slope needs those numbers. Then they are read, and neither
// they nor their derivatives reach the result.

static INLINE bool F(is_always)(T factor, R number) {
  return IS_ALWAYS(__real__ factor, number) && IS_ALWAYS(__imag__ factor, 0);
}

static INLINE T F(scaled)(T factor, T value) {
  if (__builtin_constant_p(factor)) return factor * value;
  return F(times)(factor, factor == 0 && !F(is_finite)(value) ? 0 : value);
}

// Of a triangle, only that is touched.
static INLINE void F(scale)(T beta, Matrix c) {
  if (F(is_always)(beta, 1)) return;
  bool clears = F(is_always)(beta, 0);
  for (long j = 0; j < c.columns; j++) {
    T *column = F(stored)(c, 0, j);
    long first = c.form & LOWER ? j : 0, end = c.form & UPPER ? MIN(j + 1, c.rows) : c.rows;
    if (clears) for (long i = first; i < end; i++) column[i] = 0;
    else for (long i = first; i < end; i++) column[i] = F(scaled)(beta, column[i]);
  }
}

static INLINE void F(add_product)(T alpha, Matrix a, Matrix b, Matrix c) {
  if (!F(is_always)(alpha, 0)) F(product)(alpha, a, b, c);
}

static INLINE void F(gemm)(T alpha, Matrix a, Matrix b, T beta, Matrix c) {
  F(scale)(beta, c);
  F(add_product)(alpha, a, b, c);
}

static INLINE void F(gemv)(T alpha, Matrix a, const T *x, long incx, T beta, T *y, long incy) {
  long m = F(height)(a), n = F(width)(a);
  if (m > 0 && n > 0) F(gemm)(alpha, a, F(column)(n, x, incx), beta, F(column)(m, y, incy));
}

static INLINE void F(axpy)(long n, T alpha, const T *x, long incx, T *y, long incy) {
  static const T one = 1;
  F(add_product)(alpha, F(column)(n, x, incx), F(row)(1, &one, 1), F(column)(n, y, incy));
}

static INLINE T F(dot)(long form, long n, const T *x, long incx, const T *y, long incy) {
  T sum = 0;
  F(product)(1, F(toggled)(F(row)(n, x, incx), form), F(column)(n, y, incy), F(row)(1, &sum, 1));
  return sum;
}

#if !IS_COMPLEX
static INLINE void F(copy)(Matrix x, Matrix y) {
  FOR_STORED(x, i, j) *F(stored)(y, i, j) = *F(stored)(x, i, j);
}

static INLINE void F(swap)(Matrix x, Matrix y) {
  FOR_STORED(x, i, j) SWAP(T, *F(stored)(x, i, j), *F(stored)(y, i, j));
}

// Programs clear memory with a factor of zero, as OpenBLAS lets them.
static INLINE void F(scal)(long n, T alpha, T *x, long incx) {
  if (F(is_always)(alpha, 0)) for (long i = 0; i < n && incx > 0; i++) x[i * incx] = 0;
  else for (long i = 0; i < n && incx > 0; i++) x[i * incx] *= alpha;
}

static INLINE T F(asum)(long n, const T *x, long incx) {
  _Pragma("clang fp reassociate(on)")
  T sum = 0;
  for (long i = 0; i < n && incx > 0; i++) sum += ABS(x[i * incx]);
  return sum;
}

static INLINE double F(wide_dot)(double sum, Matrix x, Matrix y) {
  FOR_STORED(x, i, j) sum += (double)*F(stored)(x, i, j) * *F(stored)(y, i, j);
  return sum;
}

// In these, `side` is TRANSPOSED where A stands on the right.

static INLINE void F(symm)(long side, T alpha, Matrix a, Matrix b, T beta, Matrix c) {
  F(gemm)(alpha, F(toggled)(a, SYMMETRIC), F(toggled)(b, side), beta, F(toggled)(c, side));
}

static INLINE void F(trmm)(long side, T alpha, Matrix a, Matrix b) {
  if (b.rows < 1 || b.columns < 1) return;
  Matrix old = b;
  old.data = allocate_buffer(b.rows * b.columns * sizeof(T)), old.distance = b.rows;
  F(copy)(b, old);
  F(gemm)(alpha, F(toggled)(a, side), F(toggled)(old, side), 0, F(toggled)(b, side));
  free_buffer(old.data);
}

static INLINE void F(trsm)(long side, T alpha, Matrix a, Matrix b) {
  F(scale)(alpha, b);
  if (!F(is_always)(alpha, 0)) F(solve)(F(toggled)(a, side), F(toggled)(b, side));
}

static INLINE void F(syr2k)(T alpha, Matrix a, Matrix b, T beta, Matrix c) {
  F(gemm)(alpha, a, F(transposed)(b), beta, c);
  F(add_product)(alpha, b, F(transposed)(a), c);
}
#endif
