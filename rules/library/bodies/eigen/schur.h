// RealSchur, and so EigenSolver. How its blocks of two rows are turned follows only from Eigen's
// steps, so those are differentiated. Newton's method at the solution then adds the slopes of what
// they have dropped, and changes no value.

#define NO_SCHUR_FORM                                                                              \
  "gradalog: a matrix for Eigen's RealSchur or EigenSolver has repeated eigenvalues, which have "  \
  "no derivative; for a symmetric one, use SelfAdjointEigenSolver\n"

// Of `size` equations, whose right-hand sides are in the last column and give way to the solution.
static INLINE void F(eliminate)(T k[4][5], long size, T least) {
  for (long j = 0; j < size; j++) {
    long pivot = j;
    for (long i = j + 1; i < size; i++) pivot = ABS(k[i][j]) > ABS(k[pivot][j]) ? i : pivot;
    T divisor = k[pivot][j];
    stop_if(ABS(divisor) <= least, NO_SCHUR_FORM);
    for (long c = 0; c < 5; c++) SWAP(T, k[j][c], k[pivot][c]);
    for (long c = 0; c < 5; c++) k[j][c] /= divisor;
    for (long i = 0; i < size; i++) {
      T factor = i == j ? 0 : k[i][j];
      for (long c = 0; c < 5; c++) k[i][c] -= factor * k[j][c];
    }
  }
}

// The antisymmetric X for which M + M X - X M does not change below the blocks of T. This is the
// block of `p` by `q` numbers at `i`, `j`. Those below it and on its left are known.
static INLINE void F(turn_block)(Matrix m, Matrix x, long i, long j, long p, long q, T least) {
  T k[4][5] = {0};
  for (long e = 0; e < p * q; e++) {
    long r = e % p, c = e / p;
    T sum = -CHANGE(AT(m, i + r, j + c));
    for (long l = i + p; l < m.rows; l++) sum -= AT(m, i + r, l) * AT(x, l, j + c);
    for (long l = 0; l < j; l++) sum += AT(x, i + r, l) * AT(m, l, j + c);
    k[e][4] = sum;
    for (long l = 0; l < p; l++) k[e][l + c * p] += AT(m, i + r, i + l);
    for (long l = 0; l < q; l++) k[e][r + l * p] -= AT(m, j + l, j + c);
  }
  F(eliminate)(k, p * q, least);
  for (long e = 0; e < p * q; e++)
    AT(x, j + e / p, i + e % p) = -(AT(x, i + e % p, j + e / p) = k[e][4]);
}

static INLINE void F(find_turn)(Matrix t, Matrix m, Matrix x) {
  T least = 0;
  FOR_EACH(t, i, j) least = MAX(least, ABS(AT(t, i, j)) * (IS_SINGLE ? 32 : 256) * EPSILON);
  for (long n = m.rows, j = 0, q; j < n; j += q) {
    q = 1 + (j + 1 < n && AT(t, j + 1, j) != 0);
    for (long end = n, p; end > j + q; end -= p) {
      p = 1 + (end - 1 > j + q && AT(t, end - 1, end - 2) != 0);
      F(turn_block)(m, x, end - p, j, p, q, least);
    }
  }
}

// Two steps make three orders right.
static INLINE void F(refine_schur)(Matrix a, Matrix t, Matrix u) {
  long n = a.rows;
  Matrix q = F(copy_of)(u), x = F(zeros)(GENERAL, n, n);
  Matrix y = F(fresh)(GENERAL, n, n), m = F(fresh)(GENERAL, n, n);
  _Pragma("clang loop unroll(disable)") for (int step = 0;; step++) {
    F(clear)(y), F(product)(1, a, q, y);
    F(clear)(m), F(product)(1, F(transposed)(q), y, m);
    if (step == 2) break;
    F(find_turn)(t, m, x);
    F(clear)(y), F(product)(1, q, x, y);
    FOR_EACH(q, i, j) AT(q, i, j) += AT(y, i, j);
    F(product)(0.5, y, x, q);
  }
  FOR_EACH(t, i, j)
    if (i <= j || (i == j + 1 && AT(t, i, j) != 0))
      AT(t, i, j) = (T)constant(AT(t, i, j)) + CHANGE(AT(m, i, j));
  F(assign)(u, q);
  free_buffer(q.data), free_buffer(x.data), free_buffer(y.data), free_buffer(m.data);
}

// U is always needed. The matrix is first at hand when it is to be reduced, if it has two rows.
WRAPPER(void *, schur, long, void *(*compute)(void *, void *, bool, Matrix *), void *solver,
        void *input, bool) {
  Matrix a = NO_MATRIX;
  return compute(solver, input, 1, &a);
}

WRAPPER(void *, schur_input, long, void *(*run)(void *, void *, Matrix *), void *reducer,
        void *input, Matrix *a) {
  return run(reducer, input, a);
}

WRAPPER(void, schur_reduction, TAKES_SHAPE, void (*run)(void *, void *, void *, void *),
        void *matrix, void *factors, void *scratch, Matrix *a) {
  *a = F(copy_of)(F(view)(SHAPE, matrix));
  run(matrix, factors, scratch, 0);
}

// The solver starts with T.
WRAPPER(void *, schur_iteration, TAKES_SHAPE, void *(*run)(void *, void *, void *, bool, void *),
        void *solver, void *reduced, void *u, bool has_u, Matrix *a) {
  run(solver, reduced, u, has_u, 0);
  if (a->rows == 0) return solver;
  if (has_derivative(a->data[0])) F(refine_schur)(*a, F(view)(SHAPE, solver), F(view)(SHAPE, u));
  return free_buffer(a->data), solver;
}

// The shortcut for a matrix of zeros.
WRAPPER(void *, schur_of_zeros, TAKES_SHAPE, void *(*run)(void *, long, long, void *), void *t,
        long m, long n, Matrix *) {
  run(t, m, n, 0);
  stop_if(m > 0 && has_derivative(F(view)(SHAPE, t).data[0]), NO_SCHUR_FORM);
  return t;
}
