// Eigen's LLT and PartialPivLU. Narrow panels take plain loops, and the primitives do the rest.

#define AT(i, j) a[order ? (i) * lda + (j) : (i) + (j) * lda]
#define PART(mode, i, j, rows, columns) F(operand)(mode, order, rows, columns, &AT(i, j), lda)

// A small matrix is one panel.
#define END_OF_PANEL(first, n, width) ((n) <= 24 ? (n) : MIN((first) + (width), n))
#define PANEL 16

// The lower triangle becomes the factor. Gives the first pivot that is not positive, or -1.
static INLINE long F(cholesky)(long order, long n, T *a, long lda) {
  for (long first = 0, done; first < n; first = done) {
    done = END_OF_PANEL(first, n, PANEL);
    for (long j = first; j < done; j++) {
      for (long k = first; k < j; k++) {
        T factor = AT(j, k);
        for (long i = j; i < done; i++) AT(i, j) -= AT(i, k) * factor;
      }
      if (AT(j, j) <= 0) return j;
      T root = AT(j, j) = __builtin_elementwise_sqrt(AT(j, j));
      for (long i = j + 1; i < done; i++) AT(i, j) /= root;
    }
    if (done == n) break;
    F(solve)(PART(EIGEN_LOWER, first, first, PANEL, PANEL),
             F(transposed)(PART(0, done, first, n - done, PANEL)));
    long known = LAST_BLOCK(done), next = MIN(known, n - done);
    F(product)(-1, PART(0, done, done - known, n - done, known),
               F(transposed)(PART(0, done, done - known, next, known)),
               PART(EIGEN_LOWER, done, done, n - done, next));
  }
  return -1;
}

typedef struct { T *data; long rows, columns; } F(dynamic_matrix);

KERNEL(long, llt, long mode, long, long, long order, long, long, F(dynamic_matrix) a[static 1]) {
  return F(cholesky)(order ^ (mode == EIGEN_UPPER), a->rows, a->data, a->rows);
}

// Row `k` is exchanged with row `pivots[k]`. Gives the first pivot that is zero, or -1.
KERNEL(long, lu, long order, long, long m, long n, T *a, long lda, int *pivots, int *exchanges) {
  long size = MIN(m, n), first_zero = -1;
  *exchanges = 0;
  for (long first = 0, done; first < size; first = done) {
    done = END_OF_PANEL(first, size, 4);
    for (long k = first; k < done; k++) {
      long pivot = k;
      T largest = ABS(AT(k, k));
      for (long i = k + 1; i < m; i++)
        if (ABS(AT(i, k)) > largest) largest = ABS(AT(i, k)), pivot = i;
      pivots[k] = pivot, *exchanges += pivot != k;
      for (long j = 0; j < (pivot == k ? 0 : n); j++) SWAP(T, AT(k, j), AT(pivot, j));
      if (largest <= 0 && first_zero < 0) first_zero = k;
      T divisor = largest <= 0 ? 1 : AT(k, k);
      for (long i = k + 1; i < m; i++) AT(i, k) /= divisor;
      for (long j = k + 1; j < done; j++) {
        T factor = AT(k, j);
        for (long i = k + 1; i < m; i++) AT(i, j) -= AT(i, k) * factor;
      }
    }
    if (done == size) break;
    long known = LAST_BLOCK(done), next = MIN(known, size - done), from = done - known;
    Matrix upper = PART(0, from, done, known, next);
    F(solve)(PART(EIGEN_LOWER | EIGEN_UNIT, from, from, known, known), upper);
    F(product)(-1, PART(0, done, from, m - done, known), upper, PART(0, done, done, m - done, next));
  }
  return first_zero;
}
