// Numba's wrappers of BLAS, on the routines that SciPy exports to Cython.
#define BLAS_FILE "numba_blas"
#define SYMBOL(name) "capsule.scipy.linalg.cython_blas." name
#define CALLS "fortran_calls.h"
#define SUBSTITUTES "numba_substitutes.h"
#include "blas/all.h"

// Each takes the type of its elements as a letter.
#define WRAPPER(name, parameters, ...)                                                             \
  INLINE int gradalog_numba_##name parameters {                                                    \
    if (kind == 'd') return d##name(__VA_ARGS__);                                                  \
    if (kind == 's') return s##name(__VA_ARGS__);                                                  \
    return kind == 'z' ? z##name(__VA_ARGS__) : c##name(__VA_ARGS__);                              \
  }

WRAPPER(xxdot, (char kind, char conjugates, long n, void *x, void *y, void *result),
        conjugates, n, x, y, result)
WRAPPER(xxnrm2, (char kind, long n, void *x, long step, void *result), n, x, step, result)
WRAPPER(xxgemv, (char kind, char turn, long m, long n, void *alpha, void *a, long lda, void *x,
                 void *beta, void *y),
        turn, m, n, alpha, a, lda, x, beta, y)
WRAPPER(xxgemm, (char kind, char first, char second, long m, long n, long k, void *alpha, void *a,
                 long lda, void *b, long ldb, void *beta, void *c, long ldc),
        first, second, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
