// JacobiSVD and BDCSVD. Eigen's code gives the values, and they get the slopes of the solution.

// As the primitive "svd", but S, U and V' hold its results already.
void F(known_svd)(TAKES(a), TAKES(s), TAKES(u), TAKES(vt), long room) LAPACK_PRIMITIVE("known_svd");
void F(known_svd)(TAKES(a), TAKES(s), TAKES(u), TAKES(vt), long room) {}

#define KNOWN_SVD_BODY(role)                                                                       \
  BODY(known_svd, role, TAKES_DUAL(a), TAKES_DUAL(s), TAKES_DUAL(u), TAKES_DUAL(vt), long room) {  \
    F(svd_##role)(PASSED_ON(a), PASSED_ON(s), PASSED_ON(u), PASSED_ON(vt), 0, 0, room);            \
  }
KNOWN_SVD_BODY(tangent)
KNOWN_SVD_BODY(adjoint)

// The columns of B, from row `k` on, are reflected along column `k` of A.
static INLINE void F(reflect_along)(Matrix a, long k, Matrix b) {
  T square = 0;
  for (long i = k; i < a.rows; i++) square += AT(a, i, k) * AT(a, i, k);
  for (long j = 0; j < b.columns; j++) {
    T sum = 0;
    for (long i = k; i < a.rows; i++) sum += AT(a, i, k) * AT(b, i, j);
    for (long i = k; i < a.rows; i++) AT(b, i, j) -= 2 * sum / square * AT(a, i, k);
  }
}

// Two or more vectors past min(m, n) are not unique. Eigen takes them from a QR of the tall matrix,
// so they get the slopes of that, if it gives the same ones.
static INLINE void F(follow_null_space)(Matrix tall, Matrix u, bool pivots) {
  long m = F(height)(tall), n = F(width)(tall), extra = F(width)(u) - n;
  if (extra < 2) return;
  Matrix a = F(copy_of)(tall), q = F(zeros)(GENERAL, m, extra);
  for (long k = 0; k < n; k++) {
    Matrix rest = F(block)(a, k, 0, m - k, n);
    long pivot = k;
    for (long j = k + 1; j < n && pivots; j++)
      if (F(column_dot)(rest, j, j) > F(column_dot)(rest, pivot, pivot)) pivot = j;
    for (long i = k; i < m; i++) SWAP(T, AT(a, i, k), AT(a, i, pivot));
    T length = __builtin_elementwise_sqrt(F(column_dot)(rest, k, k));
    AT(a, k, k) += AT(a, k, k) >= 0 ? length : -length;
    F(reflect_along)(a, k, F(block)(a, 0, k + 1, m, n - k - 1));
  }
  for (long j = 0; j < extra; j++) AT(q, n + j, j) = 1;
  for (long k = n - 1; k >= 0; k--) F(reflect_along)(a, k, q);
  bool is_same = 1;
  FOR_EACH(q, i, j) is_same &= ABS(AT(q, i, j) - AT(u, i, n + j)) < (IS_SINGLE ? 0x1p-10 : 0x1p-26);
  if (is_same) FOR_EACH(q, i, j) AT(u, i, n + j) = (T)constant(AT(u, i, n + j)) + CHANGE(AT(q, i, j));
  free_buffer(a.data), free_buffer(q.data);
}

// Whether A' A V is V S^2, as far as one mixture of the vectors shows.
static INLINE bool F(are_singular_vectors)(Matrix a, Matrix s, Matrix v) {
  if (F(width)(v) == 0 || s.rows == 0) return 1;
  Matrix x = F(zeros)(GENERAL, F(width)(a), 2);
  T scale = 1 / s.data[0], error = 0;
  for (long j = 0; j < s.rows; j++)
    for (long i = 0; i < x.rows; i++) {
      T term = AT(v, i, j) * (1 + (T)j / s.rows), value = s.data[j] * scale;
      AT(x, i, 0) += term, AT(x, i, 1) += value * value * term;
    }
  for (long i = 0; i < F(height)(a); i++) {
    T image = 0;
    for (long j = 0; j < x.rows; j++) image += (T)constant(AT(a, i, j)) * scale * AT(x, j, 0);
    for (long j = 0; j < x.rows; j++) AT(x, j, 1) -= (T)constant(AT(a, i, j)) * scale * image;
  }
  for (long i = 0; i < x.rows; i++) error = MAX(error, ABS(AT(x, i, 1)));
  return free_buffer(x.data), !(error > (IS_SINGLE ? 0x1p-8 : 0x1p-26));
}

#define TAKES_SVD                                                                                  \
  void *(*compute)(void *, void *, unsigned, void *), char *solver, void *matrix, unsigned asked

// The solver starts with U, V and the values.
static INLINE void *F(svd)(Shape shape, long alignment, bool pivots, bool divides, TAKES_SVD) {
  enum { FULL_U = 4, THIN_U = 8, FULL_V = 16, THIN_V = 32 };
  Matrix a = F(copy_of)(F(view)(shape, matrix));
  compute(solver, matrix, asked, 0);

  Shape of_u = square_shape(shape, shape.rows, shape.most_rows), of_s = diagonal_shape(shape);
  Shape of_v = square_shape(shape, shape.columns, shape.most_columns);
  long at_v = next_offset(0, of_u, of_v, sizeof(T), alignment);
  long at_s = next_offset(at_v, of_v, of_s, sizeof(T), alignment);
  long m = a.rows, n = a.columns, k = MIN(m, n);
  Matrix left = F(block)(F(view)(of_u, solver), 0, 0, m, asked & FULL_U ? m : asked & THIN_U ? k : 0);
  Matrix right =
      F(block)(F(view)(of_v, solver + at_v), 0, 0, n, asked & FULL_V ? n : asked & THIN_V ? k : 0);
  Matrix values = F(vector)(k, F(view)(of_s, solver + at_s).data);

  Matrix s = F(constant_copy)(values), u = F(constant_copy)(left), v = F(constant_copy)(right);
  // The deflation of Eigen 3.4.0 fails at some block-diagonal matrices.
  if (divides && k > 0 && has_derivative(a.data[0]))
    stop_if(!F(are_singular_vectors)(a, s, v) || !F(are_singular_vectors)(F(transposed)(a), s, u),
            "gradalog: Eigen's BDCSVD has given vectors that do not fit its matrix; use JacobiSVD\n");
  F(known_svd)(SPREAD(a), SPREAD(s), SPREAD(u), SPREAD(F(transposed)(v)),
               GETS_ADJOINTS(values) ? ANY_ROOM : VECTORS_ONLY);
  if (asked & (FULL_U | FULL_V))
    F(follow_null_space)(m > n ? a : F(transposed)(a), m > n ? u : v, pivots);
  F(assign)(values, s), F(assign)(left, u), F(assign)(right, v);
  F(require_generic)(values, left, m > n), F(require_generic)(values, right, m < n);
  free_buffer(a.data), free_buffer(s.data), free_buffer(u.data), free_buffer(v.data);
  return solver;
}

WRAPPER(void *, jacobi_svd, TAKES_SHAPE, long preconditioner, TAKES_SVD) {
  enum { PLAIN_QR = 1 };
  return F(svd)(SHAPE, alignment, preconditioner != PLAIN_QR, 0, compute, solver, matrix, asked);
}

WRAPPER(void *, divided_svd, TAKES_SHAPE, TAKES_SVD) {
  return F(svd)(SHAPE, alignment, 1, 1, compute, solver, matrix, asked);
}
