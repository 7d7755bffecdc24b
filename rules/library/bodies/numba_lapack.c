// Numba's wrappers of LAPACK, on the routines that SciPy exports to Cython.
#define BLAS_FILE "numba_blas"
#define LAPACK_FILE "numba_lapack"
#define SYMBOL(name) "capsule.scipy.linalg.cython_lapack." name
#define WITH_PRIMITIVES
#define SUBSTITUTES "numba_substitutes.h"
#include "lapack/all.h"

// Each takes the type of its elements as a letter. For complex numbers it is called under a second
// name, which has no rule, so a derivative through it is refused. Numba only asks whether `info` is
// positive; that it is never negative spares a call of Python's fatal error.
#define WRAPPER(name, parameters, ...)                                                             \
  int numba_complex_##name parameters;                                                             \
  INLINE int gradalog_numba_##name parameters {                                                    \
    if (kind == 'd') return d##name(__VA_ARGS__) != 0;                                             \
    if (kind == 's') return s##name(__VA_ARGS__) != 0;                                             \
    return numba_complex_##name(kind, __VA_ARGS__);                                                \
  }
#define WITH(a) void *a, long ld##a

WRAPPER(xgesv, (char kind, long n, long count, WITH(a), void *pivots, WITH(b)),
        n, count, a, lda, pivots, b, ldb)
WRAPPER(xgesv_of_copy, (char kind, long n, long count, WITH(a), void *pivots, WITH(b), void *rows),
        n, count, a, lda, pivots, b, ldb, rows)
WRAPPER(xxgetrf, (char kind, long m, long n, WITH(a), void *pivots), m, n, a, lda, pivots)
WRAPPER(ez_xxgetri, (char kind, long n, WITH(a), void *pivots), n, a, lda, pivots)
WRAPPER(xxpotrf, (char kind, char part, long n, WITH(a)), part, n, a, lda)
WRAPPER(ez_geqrf, (char kind, long m, long n, WITH(a), void *tau), m, n, a, lda, tau)
WRAPPER(ez_xxgqr, (char kind, long m, long n, long k, WITH(a), void *tau), m, n, k, a, lda, tau)
WRAPPER(ez_xxxevd, (char kind, char job, char part, long n, WITH(a), void *w),
        job, part, n, a, lda, w)
WRAPPER(ez_gesdd, (char kind, char job, long m, long n, WITH(a), void *s, WITH(u), WITH(vt)),
        job, m, n, a, lda, s, u, ldu, vt, ldvt)
WRAPPER(ez_gelsd, (char kind, long m, long n, long count, WITH(a), WITH(b), void *s, double cut,
                   void *rank),
        m, n, count, a, lda, b, ldb, s, cut, rank)
