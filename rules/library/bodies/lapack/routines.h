// The routines of LAPACK in terms of the primitives, for any interface. Each gives `info`.

#define REQUIRE(condition) stop_if(!(condition), ILLEGAL_ARGUMENT)

// LAPACKE takes a distance of 0 between rows that are empty.
static INLINE bool F(is_legal)(Matrix a) {
  long least = a.form & TRANSPOSED ? 0 : 1;
  return !(a.form & INVALID) & (a.rows >= 0) & (a.columns >= 0) &
         (a.distance >= MAX(a.rows, least));
}

// The place of the first zero on the diagonal, from 1, or 0.
static INLINE long F(singularity)(Matrix a) {
  long count = F(regular_count)(a);
  return count < MIN(a.rows, a.columns) ? count + 1 : 0;
}

// Linear systems. Without a B, the first two only factor.

// For a caller that does not use the factors of a singular matrix.
static INLINE long F(regular_gesv)(Matrix a, void *pivots, Matrix b) {
  REQUIRE(F(is_legal)(a) & F(is_legal)(b));
  Pivots swaps = pivots_at(MIN(a.rows, a.columns), pivots);
  return F(lu_primitive)(SPREAD(a), SPREAD(b), swaps.words, swaps.data);
}

// In a product of two zero pivots neither has an adjoint, and yet the product may have a slope.
static INLINE long F(gesv)(Matrix a, void *pivots, Matrix b) {
  long info = F(regular_gesv)(a, pivots, b), zeros = 0;
  for (long i = 0; i < MIN(a.rows, a.columns) && info && GETS_ADJOINTS(a); i++)
    zeros += a.data[i + i * a.distance] == 0;
  stop_if(zeros > 1, NO_DERIVATIVE[UNFINISHED]);
  return info;
}

static INLINE long F(posv)(Matrix a, Matrix b) {
  REQUIRE(F(is_legal)(a) & F(is_legal)(b));
  return F(cholesky_primitive)(SPREAD(a), SPREAD(b));
}

static INLINE long F(getrs)(long operation, Matrix a, const void *pivots, Matrix b) {
  REQUIRE(F(is_legal)(a) & F(is_legal)(b) & !(operation & INVALID));
  return F(lu_solve)(a, pivots_at(a.rows, pivots), operation & TRANSPOSED, b), 0;
}

static INLINE long F(potrs)(Matrix a, Matrix b) {
  REQUIRE(F(is_legal)(a) & F(is_legal)(b));
  return F(cholesky_solve)(a, b), 0;
}

static INLINE long F(trtrs)(long operation, Matrix a, Matrix b) {
  REQUIRE(F(is_legal)(a) & F(is_legal)(b) & !(operation & INVALID));
  long info = a.form & UNIT ? 0 : F(singularity)(a);
  if (!info) F(solve)(F(toggled)(a, operation & TRANSPOSED), b);
  return info;
}

static INLINE long F(getri)(Matrix a, const void *pivots, long room) {
  REQUIRE(F(is_legal)(a) & (room >= MAX(a.rows, 1)));
  long info = F(singularity)(a);
  if (info) return info;
  Matrix inverse = F(fresh)(GENERAL, a.rows, a.rows);
  F(set_identity)(inverse), F(lu_solve)(a, pivots_at(a.rows, pivots), 0, inverse);
  return F(assign)(a, inverse), free_buffer(inverse.data), 0;
}

static INLINE long F(potri)(Matrix a) {
  REQUIRE(F(is_legal)(a));
  long info = F(singularity)(a);
  if (info) return info;
  Matrix inverse = F(fresh)(GENERAL, a.rows, a.rows), lower = F(as_lower)(a);
  F(set_identity)(inverse), F(cholesky_solve)(a, inverse);
  FOR_LOWER(lower, i, j) AT(lower, i, j) = AT(inverse, i, j);
  return free_buffer(inverse.data), 0;
}

// Elimination with row swaps takes O(n), so it is differentiated step by step. U is left in the
// three diagonals, of which `below` gets the second above the main one.
static INLINE long F(gtsv)(T *below, T *main, T *above, Matrix b) {
  REQUIRE(F(is_legal)(b));
  long n = F(height)(b);
  for (long i = 0; i + 1 < n; i++) {
    bool swaps = !(ABS(main[i]) >= ABS(below[i])), has_third = i + 2 < n;
    T upper[] = {main[i], above[i], 0};
    T lower[] = {below[i], main[i + 1], has_third ? above[i + 1] : 0};
    if (swaps) {
      SWAP(T, upper[0], lower[0]);
      SWAP(T, upper[1], lower[1]);
      SWAP(T, upper[2], lower[2]);
    }
    if (upper[0] == 0) return i + 1;
    T factor = lower[0] / upper[0];
    main[i] = upper[0], above[i] = upper[1], main[i + 1] = lower[1] - factor * upper[1];
    if (has_third) below[i] = upper[2], above[i + 1] = lower[2] - factor * upper[2];
    for (long j = 0; j < F(width)(b); j++) {
      T kept = AT(b, i + swaps, j), other = AT(b, i + !swaps, j);
      AT(b, i, j) = kept, AT(b, i + 1, j) = other - factor * kept;
    }
  }
  if (n > 0 && main[n - 1] == 0) return n;
  for (long j = 0; j < F(width)(b); j++)
    for (long i = n - 1; i >= 0; i--) {
      T rest = AT(b, i, j);
      if (i + 1 < n) rest -= above[i] * AT(b, i + 1, j);
      if (i + 2 < n) rest -= below[i] * AT(b, i + 2, j);
      AT(b, i, j) = rest / main[i];
    }
  return 0;
}

// Orthogonal factors

static INLINE long F(geqrf)(Matrix a, T *tau, long room) {
  REQUIRE(F(is_legal)(a));
  return F(qr_primitive)(SPREAD(a), SPREAD(F(vector)(MIN(a.rows, a.columns), tau)), room), 0;
}

static INLINE long F(orgqr)(Matrix a, long k, const T *tau, long room) {
  long m = F(height)(a), n = F(width)(a);
  REQUIRE(F(is_legal)(a) & (0 <= k) & (k <= n) & (n <= m) & (room >= MAX(n, 1)));
  Matrix q = F(fresh)(GENERAL, m, n), w = F(zeros)(GENERAL, k, n);
  F(set_identity)(q), F(reflect)(a, tau, 0, q, w), F(assign)(a, q);
  return free_buffer(q.data), free_buffer(w.data), 0;
}

// The LQ factors of a wide matrix are the QR factors of its transpose.
static INLINE long F(gels)(long operation, Matrix a, Matrix b, long room) {
  long k = MIN(a.rows, a.columns), count = F(width)(b);
  REQUIRE(F(is_legal)(a) & F(is_legal)(b) & !(operation & ~TRANSPOSED) &
          (room >= MAX(k + MAX(k, count), 1)));
  long turn = F(height)(a) >= F(width)(a) ? GENERAL : TRANSPOSED, nonzeros = 0;
  FOR_STORED(a, i, j) nonzeros += a.data[i + j * a.distance] != 0;
  if (!nonzeros || !count) return F(clear)(b), 0;
  Matrix tall = F(toggled)(a, turn), tau = F(fresh)(GENERAL, k, 1), w = F(zeros)(GENERAL, k, count);
  F(qr_primitive)(SPREAD(tall), SPREAD(tau), ANY_ROOM);
  Matrix r = F(part)(F(block)(tall, 0, 0, k, k), UPPER), top = F(block)(b, 0, 0, k, count);
  long info = F(singularity)(r);
  bool fits = operation == turn;  // Otherwise it finds the shortest solution.
  if (!fits && !info)
    F(solve)(F(transposed)(r), top), F(clear)(F(block)(b, k, 0, F(height)(b) - k, count));
  if (fits || !info) F(reflect)(tall, tau.data, fits, b, w);
  if (fits && !info) F(solve)(r, top);
  return free_buffer(tau.data), free_buffer(w.data), info;
}

// Spectra. Jobs are letters in lower case.

static INLINE long F(syev)(long job, bool divides, Matrix a, T *w, long room) {
  REQUIRE(F(is_legal)(a));
  Matrix values = F(vector)(a.rows, w);
  long info = F(eigen_primitive)(SPREAD(a), SPREAD(values), job, divides, room);
  if (!info && job == 'v') F(require_generic)(values, a, 0);
  return info;
}

// How many integers syevd needs.
static INLINE long F(syevd_integers)(long job, long n) {
  return n > 1 && job == 'v' ? 3 + 5 * n : 1;
}

// The vectors that a job asks for, in the columns of a matrix that has the layout of `given`.
static INLINE Matrix F(asked_vectors)(long job, Matrix a, T *given, long distance) {
  long m = F(height)(a), count = job == 'a' ? m : MIN(a.rows, a.columns);
  if (job == 'n') return F(matrix)(a.form, m, 0, 0, MAX(m, 1));
  return F(matrix)(a.form, m, count, job == 'o' ? a.data : given,
                   job == 'o' ? a.distance : distance);
}

static INLINE long F(gesvd)(long job, long other_job, Matrix a, T *s, T *u, long ldu, T *vt,
                            long ldvt, long room) {
  long m = F(height)(a), n = F(width)(a);
  Matrix left = F(asked_vectors)(left_job(job, other_job, m, n), a, u, ldu);
  Matrix right = F(asked_vectors)(right_job(job, other_job, m, n), F(transposed)(a), vt, ldvt);
  REQUIRE(F(is_legal)(a) & (left.distance >= left.rows) & (right.distance >= right.rows));
  Matrix values = F(vector)(MIN(m, n), s);
  long info = F(svd_primitive)(SPREAD(a), SPREAD(values), SPREAD(left),
                               SPREAD(F(transposed)(right)), job, other_job, room);
  if (!info) F(require_generic)(values, left, m > n), F(require_generic)(values, right, m < n);
  return info;
}
