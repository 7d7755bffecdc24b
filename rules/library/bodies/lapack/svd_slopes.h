// The derivatives of the primitive for the SVD.

// The bodies see a tall matrix, m by k, which is the transpose of a wide one. `left` and `right`
// are the vectors that the call gave, and U and V the first k of each.
#define SVD_PARTS                                                                                  \
  bool is_tall = F(height)(TAKEN(a)) >= F(width)(TAKEN(a));                                        \
  long turn = is_tall ? GENERAL : TRANSPOSED;                                                      \
  Matrix a = F(toggled)(TAKEN(a), turn), d_a = F(toggled)(SLOPE(a), turn), s = TAKEN(s);           \
  Matrix left = TAKEN(u), right = F(transposed)(TAKEN(vt));                                        \
  Matrix d_left = SLOPE(u), d_right = F(transposed)(SLOPE(vt));                                    \
  if (!is_tall) {                                                                                  \
    SWAP(Matrix, left, right);                                                                     \
    SWAP(Matrix, d_left, d_right);                                                                 \
  }                                                                                                \
  long m = F(height)(a), k = F(width)(a), extra = F(width)(left) - k;                              \
  if (k < 1) return;                                                                               \
  bool has_left = F(width)(left) > 0, has_right = F(width)(right) > 0;                             \
  Matrix u = F(fresh)(GENERAL, m, k), v = F(fresh)(GENERAL, k, k);                                 \
  F(singular_vectors)(a, s, left, right, u, v)

// Those that the call did not give are found here, with the signs of those that it did.
static INLINE void F(singular_vectors)(Matrix a, Matrix s, Matrix left, Matrix right, Matrix u,
                                       Matrix v) {
  bool is_degenerate = !(s.data[s.rows - 1] > F(resolution)(s)) && u.rows > u.columns;
  for (long j = 0; j < s.rows; j++) is_degenerate |= F(is_repeated)(s, j);
  F(require_first_order)(s, is_degenerate);
  if (F(width)(left) > 0 && F(width)(right) > 0) return F(assign)(u, left), F(assign)(v, right);
  Matrix values = F(fresh)(GENERAL, s.rows, 1);
  F(svd_primitive)(SPREAD(a), SPREAD(values), SPREAD(u), SPREAD(F(transposed)(v)), 's', 0,
                   ANY_ROOM);
  free_buffer(values.data);
  Matrix given = F(width)(left) > 0 ? left : right, found = F(width)(left) > 0 ? u : v;
  for (long j = 0; j < s.rows && F(width)(given) > 0; j++) {
    T cosine = 0;
    for (long i = 0; i < found.rows; i++) cosine += AT(given, i, j) * AT(found, i, j);
    if (cosine >= 0) continue;
    for (long i = 0; i < u.rows; i++) AT(u, i, j) = -AT(u, i, j);
    for (long i = 0; i < v.rows; i++) AT(v, i, j) = -AT(v, i, j);
  }
}

// Past k, one more left vector is unique but for its sign.
static INLINE void F(undefine_vectors)(Matrix d_left, Matrix d_right, Matrix s, long direction,
                                       bool is_invariant) {
  long m = F(height)(d_left), k = s.rows;
  T least = F(resolution)(s);
  for (long j = 0; j < k; j++) {
    bool is_zero = !(s.data[j] > least), is_free = m > k && is_zero;
    bool is_repeated = F(is_repeated)(s, j) && (is_zero || !is_invariant);
    if (j < F(width)(d_left) && (is_repeated || is_free))
      F(undefined)(F(column_of)(d_left, j), REPEATED | direction);
    if (j < F(width)(d_right) && is_repeated)
      F(undefined)(F(column_of)(d_right, j), REPEATED | direction);
  }
  if (F(width)(d_left) > k && (m > k + 1 || !(s.data[k - 1] > least)))
    F(undefined)(F(block)(d_left, 0, k, m, m - k), NULL_SPACE | direction);
}

// Sums of these numbers that are no larger than this have cancelled.
static INLINE T F(noise)(Matrix a) {
  T largest = 0;
  FOR_EACH(a, i, j) largest = MAX(largest, ABS(AT(a, i, j)));
  return largest * (IS_SINGLE ? 0x1p-14 : 0x1p-40);
}

// Y loses its part in the span of U, which is added to `within`.
static INLINE void F(project_out)(Matrix u, Matrix y, Matrix within) {
  F(product)(1, F(transposed)(u), y, within);
  if (u.rows > u.columns) F(product)(-1, u, within, y);
  else F(clear)(y);
}

// With P = U' dA V, dS is the diagonal of P. U' dU and V' dV are the sum and the difference of its
// symmetric part over the gaps and its antisymmetric part over the sums. The rest of dU is that of
// dA V over S.
#define SVD_BODY(role)                                                                             \
  BODY(svd, role, TAKES_DUAL(a), TAKES_DUAL(s), TAKES_DUAL(u), TAKES_DUAL(vt), long job,           \
       long other_job, long room)
#define OVER_GAP(x) F(over)((x) / 2, s.data[j] - s.data[i], least)
#define OVER_SUM(x) F(over)((x) / 2, s.data[j] + s.data[i], least)

SVD_BODY(tangent) {
  SVD_PARTS;
  T least = F(resolution)(s);
  Matrix y = F(zeros)(STRONG, m, k), p = F(zeros)(STRONG, k, k), q = F(zeros)(STRONG, k, k);
  F(product)(1, d_a, v, y), F(project_out)(u, y, p);
  for (long j = 0; j < k; j++) s_slope[j] = AT(p, j, j), AT(p, j, j) = 0;
  if (has_left || has_right)
    FOR_LOWER(p, i, j) {
      T even = OVER_GAP(AT(p, i, j) + AT(p, j, i)), odd = OVER_SUM(AT(p, i, j) - AT(p, j, i));
      AT(p, i, j) = even + odd, AT(p, j, i) = -even - odd;
      AT(q, i, j) = even - odd, AT(q, j, i) = odd - even;
    }
  if (has_right) F(product)(1, v, q, d_right);
  if (has_left) {
    FOR_EACH(y, i, j) AT(d_left, i, j) = AT(y, i, j) = F(over)(AT(y, i, j), s.data[j], least);
    F(product)(1, u, p, F(block)(d_left, 0, 0, m, k));
  }
  if (extra > 0) {
    Matrix c = F(zeros)(STRONG, k, extra);
    F(product)(1, F(transposed)(y), F(block)(left, 0, k, m, extra), c);
    F(product)(-1, u, c, F(block)(d_left, 0, k, m, extra)), free_buffer(c.data);
  }
  F(undefine_vectors)(d_left, d_right, s, 0, 0);
  free_buffer(y.data), free_buffer(p.data), free_buffer(q.data);
  free_buffer(u.data), free_buffer(v.data);
}

SVD_BODY(adjoint) {
  Matrix d_s = SLOPE(s);
  SVD_PARTS;
  T least = F(resolution)(s);
  Matrix y = F(zeros)(STRONG, m, k), p = F(zeros)(STRONG, k, k), q = F(zeros)(STRONG, k, k);
  // The vectors of a repeated value may be used in a way that no basis changes, as in U V'. Then
  // nothing stands over their gap.
  bool is_invariant = room == VECTORS_ONLY && F(is_always_zero)(d_s);
  T noise = 0;
  if (is_invariant) noise = MAX(F(noise)(d_left), F(noise)(d_right));
  F(undefine_vectors)(d_left, d_right, s, BACKWARDS, is_invariant);
  if (has_left || has_right)
    F(require_symmetric)(s, s_slope, (has_left && m > k) || F(is_repeated)(s, k - 1));
  if (extra > 0) {
    Matrix c = F(zeros)(STRONG, k, extra);
    F(product)(-1, F(transposed)(u), F(block)(d_left, 0, k, m, extra), c);
    F(product)(1, F(block)(left, 0, k, m, extra), F(transposed)(c), y), free_buffer(c.data);
  }
  if (has_left) {
    FOR_EACH(y, i, j) AT(y, i, j) += AT(d_left, i, j);
    F(project_out)(u, y, p);
    FOR_EACH(y, i, j) AT(y, i, j) = F(over)(AT(y, i, j), s.data[j], least);
  }
  if (has_right) F(product)(1, F(transposed)(v), d_right, q);
  FOR_LOWER(p, i, j) {
    T of_left = AT(p, i, j) - AT(p, j, i), of_right = AT(q, i, j) - AT(q, j, i);
    if (is_invariant && !(ABS(s.data[j] - s.data[i]) > least))
      stop_if(ABS(of_left + of_right) > noise, NO_DERIVATIVE[REPEATED]);
    T even = OVER_GAP(of_left + of_right), odd = OVER_SUM(of_left - of_right);
    AT(p, i, j) = even + odd, AT(p, j, i) = i == j ? s_slope[j] : even - odd;
  }
  F(product)(1, u, p, y), F(product)(1, y, F(transposed)(v), d_a);
  free_buffer(y.data), free_buffer(p.data), free_buffer(q.data);
  free_buffer(u.data), free_buffer(v.data);
}
