// The solvers that are differentiated as they are. They stop where they may skip a step.

#define SKIPS(what)                                                                                \
  "gradalog: Eigen's " what " skips a step at a zero of this matrix, and would lose its slope; "   \
  "use SelfAdjointEigenSolver, EigenSolver or an SVD on a real matrix of doubles or floats\n"
#define NEGLIGIBLE (sizeof(R) == 4 ? 0x1p-18 : 0x1p-40)

static INLINE R F(magnitude)(Stored a, long i, long j) {
  R *x = (R *)a.data + (a.is_in_rows ? i * a.columns + j : i + j * a.rows) * PARTS;
  return ABS(x[0]) + (IS_COMPLEX ? ABS(x[1]) : 0);
}

// Whether an element has a derivative and is negligible, on these diagonals below the main one.
static INLINE bool F(has_zero)(Shape shape, void *matrix, long first, long last) {
  Stored a = stored(shape, sizeof(R) * PARTS, matrix);
  long k = MIN(a.rows, a.columns) - 1;
  bool has_zero = 0;
  for (long j = 0; j < a.columns; j++)
    for (long i = MAX(j + first, 0); i < a.rows && i - j <= last; i++) {
      R size = F(magnitude)(a, i, j);
      R near = F(magnitude)(a, MIN(i, k), MIN(i, k)) + F(magnitude)(a, MIN(j, k), MIN(j, k));
      has_zero |= i != j && has_derivative(size) && size <= NEGLIGIBLE * near;
    }
  return has_zero;
}

WRAPPER(void, hessenberg, TAKES_SHAPE, void (*run)(void *, void *, void *, void *), void *matrix,
        void *factors, void *scratch) {
  run(matrix, factors, scratch, 0);
  stop_if(F(has_zero)(SHAPE, matrix, 1, 1), SKIPS("reduction to Hessenberg form"));
}

WRAPPER(void *, qz, TAKES_SHAPE, void *(*compute)(void *, void *, void *, bool, void *),
        void *solver, void *a, void *b, bool has_factors) {
  stop_if(F(has_zero)(SHAPE, a, 1, __INT_MAX__), SKIPS("RealQZ"));
  return compute(solver, a, b, has_factors, 0);
}

WRAPPER(void *, from_hessenberg, TAKES_SHAPE, void *(*run)(void *, void *, void *, bool, void *),
        void *solver, void *reduced, void *u, bool has_u) {
  stop_if(F(has_zero)(SHAPE, reduced, 1, 1), SKIPS("computeFromHessenberg"));
  return run(solver, reduced, u, has_u, 0);
}

#if IS_COMPLEX
static INLINE void F(expect_no_zero)(const R *number) {
  R size = ABS(number[0]) + ABS(number[1]);
  stop_if(has_derivative(size) && size == 0, SKIPS("complex rotation"));
}

WRAPPER(void, complex_givens, long, void (*make)(R *, R *, R *, R *, void *), R *rotation, R *p, R *q,
        R *length) {
  F(expect_no_zero)(p), F(expect_no_zero)(q);
  make(rotation, p, q, length, 0);
}

WRAPPER(bool, complex_jacobi, long, bool (*make)(R *, R *, R *, R *, void *), R *rotation, R *x, R *y,
        R *z) {
  F(expect_no_zero)(y);
  return make(rotation, x, y, z, 0);
}
#endif

#ifndef HAS_SOLVERS
WRAPPER(void *, other_svd, TAKES_SHAPE, TAKES_SVD) {
  stop_if(asked && F(has_zero)(SHAPE, matrix, -__INT_MAX__, __INT_MAX__), SKIPS("SVD"));
  return compute(solver, matrix, asked, 0);
}

WRAPPER(int, other_tridiagonal, TAKES_SHAPE, int (*run)(void *, void *, long, bool, void *, void *),
        void *diagonal, void *below, long most, bool has_vectors, void *vectors) {
  long n = stored(diagonal_shape(SHAPE), sizeof(R), diagonal).rows;
  R *d = vector_data(SHAPE, diagonal), *e = vector_data(SHAPE, below);
  for (long i = 0; i + 1 < n && has_vectors; i++)
    stop_if(has_derivative(e[i]) && ABS(e[i]) <= NEGLIGIBLE * (ABS(d[i]) + ABS(d[i + 1])),
            SKIPS("SelfAdjointEigenSolver"));
  return run(diagonal, below, most, has_vectors, vectors, 0);
}
#endif
