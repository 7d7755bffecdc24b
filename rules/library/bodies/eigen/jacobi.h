// The primitives that find the vectors which a derivative needs, where Eigen was not asked for
// them. They have just the jobs that those derivatives give them.

static INLINE T F(column_dot)(Matrix a, long p, long q) {
  T sum = 0;
  for (long i = 0; i < F(height)(a); i++) sum += AT(a, i, p) * AT(a, i, q);
  return sum;
}

static INLINE void F(rotate)(Matrix a, long p, long q, T c, T s) {
  for (long i = 0; i < F(height)(a); i++) {
    T x = AT(a, i, p), y = AT(a, i, q);
    AT(a, i, p) = c * x - s * y, AT(a, i, q) = s * x + c * y;
  }
}

// Gives the factor that was taken out.
static INLINE T F(scale_to_one)(Matrix a) {
  T largest = 0;
  FOR_EACH(a, i, j) largest = MAX(largest, ABS(AT(a, i, j)));
  if (largest > 0) FOR_EACH(a, i, j) AT(a, i, j) /= largest;
  return largest;
}

#define EPSILON (IS_SINGLE ? __FLT_EPSILON__ : (T)__DBL_EPSILON__)

// Hestenes's method: A, which is scaled, becomes A V, whose columns are orthogonal and have the
// descending lengths S. One that is only rounding gets the length zero.
static NOINLINE void F(orthogonalise)(T *a_data, long m, long n, T *s, T *v_data) {
  Matrix a = F(matrix)(GENERAL, m, n, a_data, m), v = F(matrix)(GENERAL, n, n, v_data, n);
  F(set_identity)(v);
  for (long sweep = 0, is_done = 0; sweep < 60 && !is_done; sweep++) {
    is_done = 1;
    for (long q = 1; q < n; q++)
      for (long p = 0; p < q; p++) {
        T x = F(column_dot)(a, p, p), y = F(column_dot)(a, p, q), z = F(column_dot)(a, q, q);
        if (MIN(x, z) <= EPSILON * EPSILON || !(y * y > m * EPSILON * EPSILON * x * z)) continue;
        T d = z - x, root = __builtin_elementwise_sqrt(d * d + 4 * y * y);
        T t = 2 * y / (d < 0 ? d - root : d + root), c = 1 / __builtin_elementwise_sqrt(1 + t * t);
        F(rotate)(a, p, q, c, t * c), F(rotate)(v, p, q, c, t * c), is_done = 0;
      }
  }
  for (long j = 0; j < n; j++) {
    T square = F(column_dot)(a, j, j);
    s[j] = square <= EPSILON * EPSILON ? 0 : __builtin_elementwise_sqrt(square);
  }
  for (long j = 0; j < n; j++) {
    long longest = j;
    for (long k = j; k < n; k++) longest = s[k] > s[longest] ? k : longest;
    if (longest == j) continue;
    SWAP(T, s[j], s[longest]);
    F(rotate)(a, j, longest, 0, 1), F(rotate)(v, j, longest, 0, 1);
  }
}

// Column `j` becomes orthogonal to those before it: the axis that they cover least, less that part.
static INLINE void F(complete)(Matrix u, long j) {
  Matrix rows = F(block)(F(transposed)(u), 0, 0, j, u.rows);
  long axis = 0;
  for (long i = 1; i < u.rows; i++)
    axis = F(column_dot)(rows, i, i) < F(column_dot)(rows, axis, axis) ? i : axis;
  for (long i = 0; i < u.rows; i++) AT(u, i, j) = (i == axis) - F(column_dot)(rows, i, axis);
}

// The thin SVD of a tall matrix.
long F(svd_primitive)(TAKES(a), TAKES(s), TAKES(u), TAKES(vt), long, long, long) {
  Matrix u = F(copy_of)(TAKEN(a)), v = F(fresh)(GENERAL, u.columns, u.columns);
  T scale = F(scale_to_one)(u);
  F(orthogonalise)(u.data, u.rows, u.columns, s_data, v.data);
  for (long j = 0; j < u.columns; j++) {
    if (s_data[j] == 0) F(complete)(u, j);
    T length = __builtin_elementwise_sqrt(F(column_dot)(u, j, j));
    for (long i = 0; i < u.rows; i++) AT(u, i, j) /= length;
    s_data[j] *= scale;
  }
  F(assign)(TAKEN(u), u), F(assign)(TAKEN(vt), F(transposed)(v));
  return free_buffer(u.data), free_buffer(v.data), 0;
}

// The lower triangle is replaced by the vectors. Once it is shifted to be positive, they are those
// of its SVD.
long F(eigen_primitive)(TAKES(a), TAKES(w), long, long, long) {
  long n = a_rows;
  Matrix a = TAKEN(a), b = F(fresh)(GENERAL, n, n), v = F(fresh)(GENERAL, n, n + 1);
  FOR_LOWER(a, i, j) AT(b, i, j) = AT(b, j, i) = AT(a, i, j);
  T scale = F(scale_to_one)(b), shift = 1, *s = &AT(v, 0, n);
  for (long j = 0; j < n; j++) shift += F(column_dot)(b, j, j);
  shift = __builtin_elementwise_sqrt(shift);
  for (long j = 0; j < n; j++) AT(b, j, j) += shift;
  F(orthogonalise)(b.data, n, n, s, v.data);
  FOR_EACH(a, i, j) AT(a, i, j) = AT(v, i, n - 1 - j);
  for (long j = 0; j < n; j++) w_data[j] = (s[n - 1 - j] - shift) * scale;
  return free_buffer(b.data), free_buffer(v.data), 0;
}
