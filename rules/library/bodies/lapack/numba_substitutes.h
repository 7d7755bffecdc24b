// What stands in for Numba's wrappers of LAPACK, for one type of element.
#include "cached_solve.h"
#include "least_squares.h"

#define MATRIX(a) T *a, long ld##a
#define GRID(m, n, a) F(matrix)(GENERAL, m, n, a, ld##a)
#define HALF(a) F(matrix)(triangle_of(part), n, n, a, ld##a)

static INLINE long F(xgesv)(long n, long count, MATRIX(a), void *pivots, MATRIX(b)) {
  return F(regular_gesv)(GRID(n, n, a), pivots, GRID(n, count, b));
}

static INLINE long F(xgesv_of_copy)(long n, long count, MATRIX(a), void *pivots, MATRIX(b),
                                    T *rows) {
  Pivots swaps = pivots_at(n, pivots);
  Matrix factors = GRID(n, n, a);
  long info = F(factor_primitive)(SPREAD(factors), swaps.words, swaps.data);
  if (!info) F(cached_solve)(F(matrix)(TRANSPOSED, n, n, rows, n), GRID(n, count, b), a, swaps, 0);
  return info;
}

static INLINE long F(xxgetrf)(long m, long n, MATRIX(a), void *pivots) {
  return F(regular_gesv)(GRID(m, n, a), pivots, NO_MATRIX);
}

static INLINE long F(ez_xxgetri)(long n, MATRIX(a), void *pivots) {
  return F(getri)(GRID(n, n, a), pivots, ANY_ROOM);
}

static INLINE long F(xxpotrf)(char part, long n, MATRIX(a)) { return F(posv)(HALF(a), NO_MATRIX); }

static INLINE long F(ez_geqrf)(long m, long n, MATRIX(a), T *tau) {
  return F(geqrf)(GRID(m, n, a), tau, ANY_ROOM);
}

static INLINE long F(ez_xxgqr)(long m, long n, long k, MATRIX(a), T *tau) {
  return F(orgqr)(GRID(m, n, a), k, tau, ANY_ROOM);
}

static INLINE long F(ez_xxxevd)(char job, char part, long n, MATRIX(a), T *w) {
  return F(syev)(job | 32, 1, HALF(a), w, ANY_ROOM);
}

static INLINE long F(ez_gesdd)(char job, long m, long n, MATRIX(a), T *s, MATRIX(u), MATRIX(vt)) {
  return F(gesvd)(job | 32, 0, GRID(m, n, a), s, u, ldu, vt, ldvt, ANY_ROOM);
}

// Past the solution, B stays as it is: api/numba/linear_algebra.py finds the residuals itself.
static INLINE long F(ez_gelsd)(long m, long n, long count, MATRIX(a), MATRIX(b), T *s, double cut,
                               void *rank) {
  Matrix x = GRID(n, count, b);
  return F(fit_primitive)(SPREAD(GRID(m, n, a)), SPREAD(GRID(m, count, b)), SPREAD(x),
                          SPREAD(F(vector)(MIN(m, n), s)), 1 + is_wide(), rank, cut);
}
