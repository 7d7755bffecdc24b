// The derivatives of the primitive for eigenvalues.

// A derivative over a gap. What belongs to no gap only has to reach `undefined`.
static INLINE T F(over)(T slope, T gap, T least) {
  return STRONG_PRODUCT(slope, 1 / (ABS(gap) > least ? gap : 1));
}

// There a second derivative has a term 0/0, even if only the values are used.
static INLINE void F(require_first_order)(Matrix w, bool is_degenerate) {
  stop_if(is_degenerate && has_derivative(w.data[0]),
          "gradalog: a second derivative passes through repeated eigenvalues, or repeated or zero "
          "singular values, and cannot be found from the decomposition; compute without it\n");
}

// In V f(W) V', the vectors have no adjoint where f is zero, as for the logarithm at 1. Then only
// the values' adjoints show that they are used: those of a symmetric function differ by no more
// than rounding does. A singular value that `is_free` is repeated by its own negative.
static INLINE void F(require_symmetric)(Matrix w, const T *adjoints, bool is_free) {
  T largest = 0, least = F(resolution)(w), noise = IS_SINGLE ? 0x1p-12 : 0x1p-26;
  for (long j = 0; j < w.rows; j++) largest = MAX(largest, ABS(adjoints[j]));
  for (long j = 0; j + 1 < w.rows + is_free; j++) {
    bool is_last = j + 1 == w.rows;
    T gap = ABS(w.data[j] - (is_last ? 0 : w.data[j + 1]));
    T change = ABS(adjoints[j] - (is_last ? 0 : adjoints[j + 1]));
    stop_if((gap <= least) & (change > noise * largest) & (change * noise > gap),
            "gradalog: the result tells apart repeated eigenvalues, or repeated or zero singular "
            "values, whose vectors have no derivative; ask for the values alone\n");
  }
}

static INLINE Matrix F(eigenvectors)(Matrix a, Matrix w, long job) {
  bool has_repeats = 0;
  for (long j = 0; j < w.rows; j++) has_repeats |= F(is_repeated)(w, j);
  F(require_first_order)(w, has_repeats);
  if (job == 'v') return F(copy_of)(a);
  Matrix v = F(copy_of)(F(as_lower)(a)), values = F(fresh)(GENERAL, w.rows, 1);
  F(eigen_primitive)(SPREAD(F(part)(v, LOWER)), SPREAD(values), 'v', 1, ANY_ROOM);
  return free_buffer(values.data), v;
}

static INLINE void F(divide_by_gaps)(Matrix m, Matrix w) {
  T least = F(resolution)(w);
  FOR_EACH(m, i, j) AT(m, i, j) = i == j ? 0 : F(over)(AT(m, i, j), w.data[j] - w.data[i], least);
}

static INLINE void F(undefine_repeats)(Matrix d_v, Matrix w, long direction) {
  for (long j = 0; j < F(width)(d_v); j++)
    if (F(is_repeated)(w, j)) F(undefined)(F(column_of)(d_v, j), REPEATED | direction);
}

// With M = V' dA V, dW is the diagonal of M, and V' dV the rest of it over the gaps.

BODY(eigen, tangent, TAKES_DUAL(a), TAKES_DUAL(w), long job, long divides, long room) {
  Matrix w = TAKEN(w), d_v = F(part)(SLOPE(a), GENERAL), v = F(eigenvectors)(TAKEN(a), w, job);
  Matrix y = F(zeros)(STRONG, w.rows, w.rows);
  F(product)(1, F(toggled)(SLOPE(a), SYMMETRIC), v, y);
  FOR_EACH(y, i, j) w_slope[j] += STRONG_PRODUCT(AT(y, i, j), AT(v, i, j));
  if (job == 'v') {
    Matrix m = F(zeros)(STRONG, w.rows, w.rows);
    F(product)(1, F(transposed)(v), y, m), F(divide_by_gaps)(m, w);
    F(clear)(d_v), F(product)(1, v, m, d_v), F(undefine_repeats)(d_v, w, 0);
    free_buffer(m.data);
  }
  free_buffer(y.data), free_buffer(v.data);
}

BODY(eigen, adjoint, TAKES_DUAL(a), TAKES_DUAL(w), long job, long divides, long room) {
  Matrix w = TAKEN(w), d_v = F(part)(SLOPE(a), GENERAL), v = F(eigenvectors)(TAKEN(a), w, job);
  Matrix y = F(fresh)(STRONG, w.rows, w.rows);
  FOR_EACH(y, i, j) AT(y, i, j) = STRONG_PRODUCT(w_slope[j], AT(v, i, j));
  if (job == 'v') {
    Matrix m = F(zeros)(STRONG, w.rows, w.rows);
    F(undefine_repeats)(d_v, w, BACKWARDS), F(require_symmetric)(w, w_slope, 0);
    F(product)(1, F(transposed)(v), d_v, m), F(clear)(d_v);
    F(divide_by_gaps)(m, w), F(product)(1, v, m, y);
    free_buffer(m.data);
  }
  F(product)(1, y, F(transposed)(v), F(toggled)(SLOPE(a), SYMMETRIC));
  free_buffer(y.data), free_buffer(v.data);
}
