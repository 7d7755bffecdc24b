// Bodies for the real routines of BLAS, and a few of LAPACK.
//
// Where alpha or beta is zero, BLAS does not read what it multiplies, which may then be anything. If
// the factor has a derivative, its slope needs those numbers. Then they are read, and neither they nor
// their derivatives reach the result.
#include "prelude.h"

// A product that is zero when its first factor is, and so are the terms of its derivative.
double dstrong(double, double) __asm__("gradalog.scale.f64") __attribute__((const, nothrow));
float sstrong(float, float) __asm__("gradalog.scale.f32") __attribute__((const, nothrow));

// Whether the number has a derivative in any of the requests that reach this call.
_Bool has_derivative(double) __asm__("gradalog.has_derivative") __attribute__((const, nothrow));

enum { ROW_MAJOR = 101, TRANSPOSE = 112, CONJUGATE_TRANSPOSE = 113 };

static INLINE int turns(int form) { return form == TRANSPOSE || form == CONJUGATE_TRANSPOSE; }
static INLINE int transposes(char letter) { return letter != 'n' && letter != 'N'; }

// A negative step starts from the far end.
#define START(x, n, step) ((x) + ((step) < 0 ? (1 - (n)) * (step) : 0))

#define LOOPS(T, P, SQRT, FABS, TINY)                                                              \
  static INLINE T P##dot(extent n, const T *x, extent incx, const T *y, extent incy) {             \
    _Pragma("clang fp reassociate(on)")                                                            \
    T sum = 0;                                                                                     \
    x = START(x, n, incx), y = START(y, n, incy);                                                  \
    for (extent i = 0; i < n; i++) sum += x[i * incx] * y[i * incy];                               \
    return sum;                                                                                    \
  }                                                                                                \
  /* Scaled by a power of two, which has no derivative, so that no square overflows. */            \
  static INLINE T P##nrm2(extent n, const T *x, extent incx) {                                     \
    T largest = 0, sum = 0, far = sizeof(T) == 4 ? 0x1p40 : 0x1p300;                               \
    x = START(x, n, incx);                                                                         \
    for (extent i = 0; i < n; i++)                                                                 \
      if (FABS(x[i * incx]) > largest) largest = FABS(x[i * incx]);                                \
    T scale = largest > far ? 1 / (far * far) : largest < 1 / far ? far * far : 1;                 \
    for (extent i = 0; i < n; i++) sum += (scale * x[i * incx]) * (scale * x[i * incx]);           \
    return SQRT(sum) / scale;                                                                      \
  }                                                                                                \
  static INLINE int P##vanishes(T alpha) {                                                         \
    return alpha == 0 && (__builtin_constant_p(alpha) || !has_derivative(alpha));                  \
  }                                                                                                \
  static INLINE T P##scaled(T factor, T value) {                                                   \
    if (__builtin_constant_p(factor)) return factor == 0 ? 0 : factor * value;                     \
    return P##strong(factor, factor == 0 && !__builtin_isfinite(value) ? 0 : value);               \
  }                                                                                                \
  static INLINE void P##add(extent n, T alpha, const T *x, extent incx, T *y, extent incy) {       \
    x = START(x, n, incx), y = START(y, n, incy);                                                  \
    for (extent i = 0; i < n; i++) y[i * incy] += alpha * x[i * incx];                             \
  }                                                                                                \
  static INLINE void P##axpy(extent n, T alpha, const T *x, extent incx, T *y, extent incy) {      \
    if (alpha != 0) return P##add(n, alpha, x, incx, y, incy);                                     \
    if (P##vanishes(alpha)) return;                                                                \
    x = START(x, n, incx), y = START(y, n, incy);                                                  \
    for (extent i = 0; i < n; i++) y[i * incy] += P##scaled(alpha, x[i * incx]);                   \
  }                                                                                                \
  static INLINE void P##scal(extent n, T alpha, T *x, extent incx) {                               \
    for (extent i = 0; i < n && incx > 0; i++) x[i * incx] *= alpha;                               \
  }                                                                                                \
  static INLINE void P##copy(extent n, const T *x, extent incx, T *y, extent incy) {               \
    x = START(x, n, incx), y = START(y, n, incy);                                                  \
    for (extent i = 0; i < n; i++) y[i * incy] = x[i * incx];                                      \
  }                                                                                                \
  /* `a` is m by n, in columns. */                                                                 \
  static INLINE void P##multiply(int transposed, extent m, extent n, T alpha, const T *a,          \
                                 extent lda, const T *x, extent incx, T beta, T *y, extent incy) { \
    extent outputs = transposed ? n : m;                                                           \
    T *first = START(y, outputs, incy);                                                            \
    for (extent i = 0; i < outputs; i++) first[i * incy] = P##scaled(beta, first[i * incy]);       \
    if (P##vanishes(alpha)) return;                                                                \
    if (transposed)                                                                                \
      for (extent j = 0; j < n; j++)                                                               \
        first[j * incy] += P##scaled(alpha, P##dot(m, a + j * lda, 1, x, incx));                   \
    else if (alpha == 0)                                                                           \
      for (extent i = 0; i < m; i++)                                                               \
        first[i * incy] += P##scaled(alpha, P##dot(n, a + i, lda, x, incx));                       \
    else                                                                                           \
      for (extent j = 0; j < n; j++)                                                               \
        P##add(m, alpha * START(x, n, incx)[j * incx], a + j * lda, 1, y, incy);                   \
  }                                                                                                \
  static INLINE void P##gemv(int transposed, extent m, extent n, T alpha, const T *a, extent lda,  \
                             const T *x, extent incx, T beta, T *y, extent incy) {                 \
    if (m > 0 && n > 0) P##multiply(transposed, m, n, alpha, a, lda, x, incx, beta, y, incy);      \
  }                                                                                                \
  /* `c` is m by n, in columns. */                                                                 \
  static INLINE void P##gemm(int a_transposed, int b_transposed, extent m, extent n, extent k,     \
                             T alpha, const T *a, extent lda, const T *b, extent ldb, T beta,      \
                             T *c, extent ldc) {                                                   \
    extent down = b_transposed ? ldb : 1, across = b_transposed ? 1 : ldb;                         \
    for (extent j = 0; j < n; j++)                                                                 \
      P##multiply(a_transposed, a_transposed ? k : m, a_transposed ? m : k, alpha, a, lda,         \
                  b + j * across, down, beta, c + j * ldc, 1);                                     \
  }                                                                                                \
  /* Elimination with row swaps. As in LAPACK, these give 0, or where a pivot is zero. */          \
  static INLINE int P##getrf(extent m, extent n, T *a, extent lda, int *pivots) {                  \
    for (extent k = 0; k < m && k < n; k++) {                                                      \
      extent best = k;                                                                             \
      for (extent i = k + 1; i < m; i++)                                                           \
        if (FABS(a[i + k * lda]) > FABS(a[best + k * lda])) best = i;                              \
      pivots[k] = best + 1;                                                                        \
      if (a[best + k * lda] == 0) return k + 1;                                                    \
      for (extent j = 0; j < n; j++) SWAP(T, a[k + j * lda], a[best + j * lda]);                   \
      T pivot = a[k + k * lda], *below = a + k + 1 + k * lda;                                      \
      if (FABS(pivot) >= TINY) P##scal(m - k - 1, 1 / pivot, below, 1);                            \
      else for (extent i = 0; i < m - k - 1; i++) below[i] /= pivot;                               \
      for (extent j = k + 1; j < n; j++)                                                           \
        P##add(m - k - 1, -a[k + j * lda], below, 1, a + k + 1 + j * lda, 1);                      \
    }                                                                                              \
    return 0;                                                                                      \
  }                                                                                                \
  static INLINE int P##getrs(extent n, extent count, const T *a, extent lda, const int *pivots,    \
                             T *b, extent ldb) {                                                   \
    for (extent j = 0; j < count; j++) {                                                           \
      T *x = b + j * ldb;                                                                          \
      for (extent k = 0; k < n; k++) SWAP(T, x[k], x[pivots[k] - 1]);                              \
      for (extent k = 0; k < n; k++)                                                               \
        P##add(n - k - 1, -x[k], a + k + 1 + k * lda, 1, x + k + 1, 1);                            \
      for (extent k = n - 1; k >= 0; k--) {                                                        \
        x[k] /= a[k + k * lda];                                                                    \
        P##add(k, -x[k], a + k * lda, 1, x, 1);                                                    \
      }                                                                                            \
    }                                                                                              \
    return 0;                                                                                      \
  }                                                                                                \
  static INLINE int P##getri(extent n, T *a, extent lda, const int *pivots) {                      \
    T *inverse = malloc(n * n * sizeof *inverse);                                                  \
    for (extent j = 0; j < n; j++)                                                                 \
      for (extent i = 0; i < n; i++) inverse[i + j * n] = i == j;                                  \
    P##getrs(n, n, a, lda, pivots, inverse, n);                                                    \
    for (extent j = 0; j < n; j++) P##copy(n, inverse + j * n, 1, a + j * lda, 1);                 \
    free(inverse);                                                                                 \
    return 0;                                                                                      \
  }                                                                                                \
  /* Cholesky's factor, in one triangle. */                                                        \
  static INLINE int P##potrf(int upper, extent n, T *a, extent lda) {                              \
    extent along = upper ? 1 : lda, across = upper ? lda : 1;                                      \
    for (extent j = 0; j < n; j++)                                                                 \
      for (extent i = 0; i <= j; i++) {                                                            \
        T *own = a + j * across, *other = a + i * across;                                          \
        T rest = own[i * along] - P##dot(i, own, along, other, along);                             \
        if (i == j && !(rest > 0)) return j + 1;                                                   \
        own[i * along] = i == j ? SQRT(rest) : rest / other[i * along];                            \
      }                                                                                            \
    return 0;                                                                                      \
  }

// CBLAS passes numbers by value. Fortran passes their addresses, and there `BY` is a star.
#define VECTORS(T, P, PREFIX, SUFFIX, BY)                                                          \
  INLINE T PREFIX##P##dot##SUFFIX(int BY n, T *x, int BY incx, T *y, int BY incy) {                \
    return P##dot(BY n, x, BY incx, y, BY incy);                                                   \
  }                                                                                                \
  INLINE T PREFIX##P##nrm2##SUFFIX(int BY n, T *x, int BY incx) {                                  \
    return P##nrm2(BY n, x, BY incx);                                                              \
  }                                                                                                \
  INLINE void PREFIX##P##axpy##SUFFIX(int BY n, T BY alpha, T *x, int BY incx, T *y, int BY incy) {\
    P##axpy(BY n, BY alpha, x, BY incx, y, BY incy);                                               \
  }                                                                                                \
  INLINE void PREFIX##P##scal##SUFFIX(int BY n, T BY alpha, T *x, int BY incx) {                   \
    P##scal(BY n, BY alpha, x, BY incx);                                                           \
  }                                                                                                \
  INLINE void PREFIX##P##copy##SUFFIX(int BY n, T *x, int BY incx, T *y, int BY incy) {            \
    P##copy(BY n, x, BY incx, y, BY incy);                                                         \
  }

// A matrix in rows is its transpose in columns.
#define ROUTINES(T, P)                                                                             \
  VECTORS(T, P, gradalog_cblas_, , )                                                               \
  VECTORS(T, P, gradalog_, _, *)                                                                   \
  INLINE void gradalog_cblas_##P##gemv(int order, int form, int m, int n, T alpha, const T *a,     \
                                       int lda, const T *x, int incx, T beta, T *y, int incy) {    \
    int rows = order == ROW_MAJOR;                                                                 \
    P##gemv(turns(form) != rows, rows ? n : m, rows ? m : n, alpha, a, lda, x, incx,               \
            beta, y, incy);                                                                        \
  }                                                                                                \
  INLINE void gradalog_cblas_##P##gemm(int order, int a_form, int b_form, int m, int n, int k,     \
                                       T alpha, const T *a, int lda, const T *b, int ldb, T beta,  \
                                       T *c, int ldc) {                                            \
    int a_turns = turns(a_form), b_turns = turns(b_form), rows = order == ROW_MAJOR;               \
    if (rows) P##gemm(b_turns, a_turns, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc);             \
    else P##gemm(a_turns, b_turns, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                  \
  }                                                                                                \
  INLINE void gradalog_##P##gemv_(char *form, int *m, int *n, T *alpha, T *a, int *lda, T *x,      \
                                  int *incx, T *beta, T *y, int *incy) {                           \
    P##gemv(transposes(*form), *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);                \
  }                                                                                                \
  INLINE void gradalog_##P##gemm_(char *a_form, char *b_form, int *m, int *n, int *k, T *alpha,    \
                                  T *a, int *lda, T *b, int *ldb, T *beta, T *c, int *ldc) {       \
    P##gemm(transposes(*a_form), transposes(*b_form), *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, \
            c, *ldc);                                                                              \
  }

LOOPS(double, d, __builtin_sqrt, __builtin_fabs, __DBL_MIN__)
LOOPS(float, s, __builtin_sqrtf, __builtin_fabsf, __FLT_MIN__)
ROUTINES(double, d)
ROUTINES(float, s)

// Numba's wrappers take the precision as a letter, and give 0 for success. For complex numbers they
// are called under a second name, which has no rule, so a derivative through one is refused.

#define NUMBA(NAME, PARAMETERS, ARGUMENTS, CALL)                                                   \
  int numba_complex_##NAME PARAMETERS;                                                             \
  INLINE int gradalog_##NAME PARAMETERS {                                                          \
    if (kind == 'd') { typedef double T; return CALL(d); }                                         \
    if (kind == 's') { typedef float T; return CALL(s); }                                          \
    return numba_complex_##NAME ARGUMENTS;                                                         \
  }

#define DOT(P) (*(T *)result = P##dot(n, x, 1, y, 1), 0)
NUMBA(xxdot, (char kind, char conjugate, extent n, void *x, void *y, void *result),
      (kind, conjugate, n, x, y, result), DOT)

#define NRM2(P) (*(T *)result = P##nrm2(n, x, incx), 0)
NUMBA(xxnrm2, (char kind, extent n, void *x, extent incx, void *result),
      (kind, n, x, incx, result), NRM2)

#define GEMV(P) (P##gemv(transposes(form), m, n, *(T *)alpha, a, lda, x, 1, *(T *)beta, y, 1), 0)
NUMBA(xxgemv,
      (char kind, char form, extent m, extent n, void *alpha, void *a, extent lda, void *x,
       void *beta, void *y),
      (kind, form, m, n, alpha, a, lda, x, beta, y), GEMV)

#define GEMM(P)                                                                                    \
  (P##gemm(transposes(a_form), transposes(b_form), m, n, k, *(T *)alpha, a, lda, b, ldb,           \
           *(T *)beta, c, ldc), 0)
NUMBA(xxgemm,
      (char kind, char a_form, char b_form, extent m, extent n, extent k, void *alpha, void *a,
       extent lda, void *b, extent ldb, void *beta, void *c, extent ldc),
      (kind, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc), GEMM)

#define GESV(P) P##getrf(n, n, a, lda, pivots) ?: P##getrs(n, count, a, lda, pivots, b, ldb)
NUMBA(xgesv,
      (char kind, extent n, extent count, void *a, extent lda, int *pivots, void *b, extent ldb),
      (kind, n, count, a, lda, pivots, b, ldb), GESV)

#define GETRF(P) P##getrf(m, n, a, lda, pivots)
NUMBA(xxgetrf, (char kind, extent m, extent n, void *a, extent lda, int *pivots),
      (kind, m, n, a, lda, pivots), GETRF)

#define GETRI(P) P##getri(n, a, lda, pivots)
NUMBA(ez_xxgetri, (char kind, extent n, void *a, extent lda, int *pivots),
      (kind, n, a, lda, pivots), GETRI)

#define POTRF(P) P##potrf(triangle == 'U', n, a, lda)
NUMBA(xxpotrf, (char kind, char triangle, extent n, void *a, extent lda),
      (kind, triangle, n, a, lda), POTRF)
