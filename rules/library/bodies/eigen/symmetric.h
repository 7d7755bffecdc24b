// SelfAdjointEigenSolver. Eigen's code gives the values, and they get the slopes of the solution.

// As the primitive "eigen", but W holds the values already, and V any vectors.
void F(known_eigen)(TAKES(a), TAKES(w), TAKES(v), long job) LAPACK_PRIMITIVE("known_eigen");
void F(known_eigen)(TAKES(a), TAKES(w), TAKES(v), long job) {
  if (job == 'v') F(assign)(TAKEN(a), TAKEN(v));
}

#define PASSED_ON(a) a##_form, a##_rows, a##_columns, a##_data, a##_slope, a##_distance
BODY(known_eigen, tangent, TAKES_DUAL(a), TAKES_DUAL(w), TAKES_DUAL(v), long job) {
  F(eigen_tangent)(PASSED_ON(a), PASSED_ON(w), job, 1, ANY_ROOM);
}
BODY(known_eigen, adjoint, TAKES_DUAL(a), TAKES_DUAL(w), TAKES_DUAL(v), long job) {
  F(eigen_adjoint)(PASSED_ON(a), PASSED_ON(w), job, 1, ANY_ROOM);
}

// The lower triangle of `a`, which is used up, has these values and vectors.
static INLINE void F(give_eigen_slopes)(Matrix a, T *values, Matrix vectors, bool has_vectors) {
  vectors = F(block)(vectors, 0, 0, a.rows, has_vectors ? a.rows : 0);
  Matrix given = F(vector)(a.rows, values), w = F(constant_copy)(given);
  Matrix v = F(constant_copy)(vectors);
  F(known_eigen)(SPREAD(F(part)(a, LOWER)), SPREAD(w), SPREAD(v), has_vectors ? 'v' : 'n');
  F(assign)(given, w), F(assign)(vectors, a);
  F(require_generic)(given, vectors, 0);
  free_buffer(a.data), free_buffer(w.data), free_buffer(v.data);
}

// `compute` takes any expression. Its matrix is first at hand when it is to be made tridiagonal.
WRAPPER(void *, symmetric, long, void *(*compute)(void *, void *, int, Matrix *), void *solver,
        void *input, int options) {
  Matrix a;
  return compute(solver, input, options, &a);
}

WRAPPER(void, tridiagonalise, TAKES_SHAPE, void (*run)(void *, void *, void *, void *, bool, Matrix *),
        void *matrix, void *diagonal, void *below, void *factors, bool has_vectors, Matrix *a) {
  *a = F(copy_of)(F(view)(SHAPE, matrix));
  run(matrix, diagonal, below, factors, has_vectors, 0);
}

#define TAKES_ITERATION                                                                            \
  TAKES_SHAPE, int (*run)(void *, void *, long, bool, void *, Matrix *), void *diagonal,           \
      void *below, long most, bool has_vectors, void *vectors

WRAPPER(int, diagonalise, TAKES_ITERATION, Matrix *a) {
  int info = run(diagonal, below, most, has_vectors, vectors, 0);
  F(give_eigen_slopes)(*a, vector_data(SHAPE, diagonal), F(view)(SHAPE, vectors), has_vectors);
  return info;
}

WRAPPER(int, tridiagonal, TAKES_ITERATION) {
  long n = stored(diagonal_shape(SHAPE), sizeof(T), diagonal).rows;
  T *d = vector_data(SHAPE, diagonal), *e = vector_data(SHAPE, below);
  Matrix a = F(zeros)(GENERAL, n, n);
  for (long j = 0; j < n; j++) AT(a, j, j) = d[j];
  for (long j = 1; j < n; j++) AT(a, j, j - 1) = e[j - 1];
  int info = run(diagonal, below, most, has_vectors, vectors, 0);
  F(give_eigen_slopes)(a, d, F(view)(SHAPE, vectors), has_vectors);
  return info;
}

// `computeDirect`, for two or three rows. The solver starts with its vectors and its values.
WRAPPER(void, direct, TAKES_SHAPE, void (*run)(void *, void *, int, void *), T *solver,
        void *matrix, int asked) {
  enum { WITH_VECTORS = 0x80 };
  Matrix a = F(copy_of)(F(view)(SHAPE, matrix));
  run(solver, matrix, asked, 0);
  F(give_eigen_slopes)(a, solver + rows * rows, F(view)(SHAPE, solver), asked & WITH_VECTORS);
}
