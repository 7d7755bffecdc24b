// The primitives of LAPACK. The rules know them by their summaries in lapack.dl.
//
// Each gives LAPACK's `info`, or stops at an illegal argument. `room` is the size of the workspace
// that the library gets, since that may choose its algorithm.
#define TAKES_PIVOTS long words, int *pivots

long F(lu_primitive)(TAKES(a), TAKES(b), TAKES_PIVOTS) LAPACK_PRIMITIVE("lu");
long F(cholesky_primitive)(TAKES(a), TAKES(b)) LAPACK_PRIMITIVE("cholesky");
void F(qr_primitive)(TAKES(a), TAKES(tau), long room) LAPACK_PRIMITIVE("qr");
long F(eigen_primitive)(TAKES(a), TAKES(w), long job, long divides, long room)
    LAPACK_PRIMITIVE("eigen");
long F(svd_primitive)(TAKES(a), TAKES(s), TAKES(u), TAKES(vt), long job, long other_job, long room)
    LAPACK_PRIMITIVE("svd");
void F(permute_primitive)(TAKES(b), long backwards, TAKES_PIVOTS) LAPACK_PRIMITIVE("permute");
void F(undefined_primitive)(TAKES(x), long why) LAPACK_PRIMITIVE("undefined");

// The best sizes of workspaces.
long F(getri_room)(long n) LAPACK_PRIMITIVE("getri.room");
long F(geqrf_room)(long m, long n) LAPACK_PRIMITIVE("geqrf.room");
long F(orgqr_room)(long m, long n, long k) LAPACK_PRIMITIVE("orgqr.room");
long F(gels_room)(long turn, long m, long n, long count) LAPACK_PRIMITIVE("gels.room");
long F(eigen_room)(long job, long divides, long n) LAPACK_PRIMITIVE("eigen.room");
long F(svd_room)(long job, long other_job, long m, long n) LAPACK_PRIMITIVE("svd.room");

// Swaps the rows of B as the pivots say, or undoes that.
static INLINE void F(permute)(Matrix b, bool backwards, Pivots pivots) {
  F(permute_primitive)(SPREAD(b), backwards, pivots.words, pivots.data);
}

// X holds the derivatives of numbers that have none. Unless all are zero, tangents become NaN and
// adjoints stop the program: only an adjoint shows that a number is used.
static INLINE void F(undefined)(Matrix x, long why) { F(undefined_primitive)(SPREAD(x), why); }

// B is replaced by the X of A X = B, or of A' X = B, given the factors of A.
static INLINE void F(lu_solve)(Matrix factors, Pivots pivots, bool is_transposed, Matrix b) {
  Matrix l = F(part)(factors, LOWER | UNIT), u = F(part)(factors, UPPER);
  if (!is_transposed) F(permute)(b, 0, pivots);
  F(solve)(is_transposed ? F(transposed)(u) : l, b);
  F(solve)(is_transposed ? F(transposed)(l) : u, b);
  if (is_transposed) F(permute)(b, 1, pivots);
}

static INLINE void F(cholesky_solve)(Matrix factor, Matrix b) {
  F(solve)(F(as_lower)(factor), b);
  F(solve)(F(transposed)(F(as_lower)(factor)), b);
}

// `require_symmetric` needs a basis that rounding has chosen. In any other, the values' adjoints
// may be zero too, as for an element off the diagonal of the identity's logarithm.
static INLINE void F(require_generic)(Matrix w, Matrix v, bool is_free) {
  if (F(width)(v) == 0 || !GETS_ADJOINTS(w) || !GETS_ADJOINTS(v)) return;
  for (long j = 0; j < w.rows; j++) {
    bool is_last = j + 1 == w.rows, is_zero = is_free && !(w.data[j] > F(resolution)(w));
    if (!is_zero && !F(is_repeated)(w, j)) continue;
    bool is_exact = is_last ? is_zero && w.data[j] == 0 : w.data[j] == w.data[j + 1];
    for (long i = 0; i < F(height)(v); i++) is_exact |= ABS(AT(v, i, j)) == 1;
    stop_if(is_exact, NO_DERIVATIVE[REPEATED]);
  }
}
