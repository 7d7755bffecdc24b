// Products and solves that take plain loops where they are too small to repay a primitive's set-up.
// With sizes that are fixed, only one of the two ways is left in the code.

#define FEW_TERMS 1000

// These apply the form. Structural zeros do not count, so they never meet an infinity.
static INLINE bool F(counts)(Matrix a, long i, long j) {
  if (a.form & TRANSPOSED) SWAP(long, i, j);
  if (!(a.form & TRIANGULAR) || a.form & SYMMETRIC) return 1;
  return i == j ? !(a.form & STRICT) : (i > j) == !!(a.form & LOWER);
}

static INLINE T *F(address)(Matrix a, long i, long j) {
  if (a.form & SYMMETRIC ? (i < j) == !!(a.form & LOWER) : a.form & TRANSPOSED) SWAP(long, i, j);
  return F(stored)(a, i, j);
}

static INLINE T F(entry)(Matrix a, long i, long j) {
  return a.form & UNIT && i == j ? 1 : *F(address)(a, i, j);
}

static INLINE void F(add_product)(T alpha, Matrix a, Matrix b, Matrix c) {
  long depth = F(width)(a);
  if (c.rows * c.columns * depth > FEW_TERMS) return F(product)(alpha, a, b, c);
  FOR_STORED(c, i, j) {
    if (!F(counts)(c, i, j)) continue;
    T sum = 0;
    for (long k = 0; k < depth; k++)
      if (F(counts)(a, i, k) && F(counts)(b, k, j)) sum += F(entry)(a, i, k) * F(entry)(b, k, j);
    *F(stored)(c, i, j) += alpha * sum;
  }
}

static INLINE void F(solve_in_place)(Matrix a, Matrix x) {
  long n = a.rows;
  if (n * n * F(width)(x) > FEW_TERMS / 2) return F(solve)(a, x);
  bool is_lower = F(counts)(a, 1, 0);
  for (long j = 0; j < F(width)(x); j++)
    for (long done = 0; done < n; done++) {
      long i = is_lower ? done : n - 1 - done;
      T value = *F(address)(x, i, j);
      for (long k = is_lower ? 0 : i + 1; k < (is_lower ? i : n); k++)
        value -= *F(address)(a, i, k) * *F(address)(x, k, j);
      *F(address)(x, i, j) = value / F(entry)(a, i, i);
    }
}
