// Eigen's kernels for a matrix and a vector, as plain loops. They are bound by memory, and the
// derivative of a loop passes over the matrix once where that of a primitive would pass twice.

// Line `j` of a matrix is a column or a row, as it is stored. It counts from `first` up to `end`,
// less any diagonal of ones.
static INLINE bool F(starts_at_diagonal)(long mode, long order) {
  return mode & (order ? EIGEN_UPPER : EIGEN_LOWER);
}
static INLINE long F(line_first)(long mode, long order, long j) {
  return F(starts_at_diagonal)(mode, order) ? j + (mode >= EIGEN_UNIT) : 0;
}
static INLINE long F(line_end)(long mode, long order, long j, long length) {
  return !mode || F(starts_at_diagonal)(mode, order) ? length : MIN(j + (mode < EIGEN_UNIT), length);
}

static INLINE T F(line_dot)(long first, long end, const T *line, const T *x) {
  _Pragma("clang fp reassociate(on)")
  T sum = 0;
  for (long i = first; i < end; i++) sum += line[i] * x[i];
  return sum;
}

// y += alpha A x. The vector that runs along the lines has no gaps. Full columns go in vectors,
// which LLVM would not make of short ones.
static INLINE void F(add_image)(long mode, long order, long m, long n, T alpha, const T *a, long lda,
                                const T *x, long x_step, T *y, long y_step) {
  for (long j = 0; j < (order ? m : n); j++) {
    long first = F(line_first)(mode, order, j), end = F(line_end)(mode, order, j, order ? n : m);
    const T *line = a + j * lda;
    if (order) {
      y[j * y_step] += alpha * F(line_dot)(first, end, line, x);
      continue;
    }
    T factor = alpha * x[j * x_step];
    long rest = mode ? first : end & -TILE_ROWS;
    for (long i = first; i < rest; i += TILE_ROWS) *(Lanes *)&y[i] += *(Lanes *)&line[i] * factor;
    for (long i = rest; i < end; i++) y[i] += line[i] * factor;
  }
  if (mode & EIGEN_UNIT)
    for (long i = 0; i < MIN(m, n); i++) y[order ? i * y_step : i] += alpha * x[order ? i : i * x_step];
}

typedef struct { const T *data; long stride; } F(mapper);

KERNEL(void, gemv, long, long order, long, long x_order, long, long,
       long m, long n, const F(mapper) a[static 1], const F(mapper) x[static 1], T *y, long y_step,
       T alpha) {
  F(add_image)(0, order, m, n, alpha, a->data, a->stride, x->data, x_order ? x->stride : 1, y, y_step);
}

KERNEL(void, trmv, long mode, long, long, long order, long,
       long m, long n, const T *a, long lda, const T *x, long x_step, T *y, long y_step,
       const T *alpha) {
  F(add_image)(mode, order, m, n, *alpha, a, lda, x, x_step, y, y_step);
}

KERNEL(void, symv, long order, long mode, long, long, long,
       long n, const T *a, long lda, const T *x, T *y, T alpha) {
  F(add_image)(mode, order, n, n, alpha, a, lda, x, 1, y, 1);
  F(add_image)(mode ^ EIGEN_LOWER ^ EIGEN_UPPER ^ EIGEN_STRICT, !order, n, n, alpha, a, lda, x, 1, y, 1);
}

// Eigen skips a zero of x, which would lose its slope. Here only 0 / 0 is left at zero.
KERNEL(void, trsv, long, long mode, long, long order, long n, const T *a, long lda, T *x) {
  for (long done = 0; done < n; done++) {
    long j = mode & EIGEN_LOWER ? done : n - 1 - done;
    long first = F(line_first)(mode | EIGEN_STRICT, order, j);
    long end = F(line_end)(mode | EIGEN_STRICT, order, j, n);
    const T *line = a + j * lda;
    T value = order ? x[j] - F(line_dot)(first, end, line, x) : x[j];
    if (!(mode & EIGEN_UNIT)) value /= ABS(value) + ABS(line[j]) <= 0 ? 1 : line[j];
    x[j] = value;
    if (!order) for (long i = first; i < end; i++) x[i] -= line[i] * value;
  }
}
