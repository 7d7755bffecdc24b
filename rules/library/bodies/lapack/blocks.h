// Elements and parts of a matrix. Rows and columns are those of the matrix that the form stands
// for, whether it is stored in columns or transposed.
#define AT(a, i, j) (*F(at)(a, i, j))
#define FOR_EACH(a, i, j)                                                                          \
  for (long j = 0; j < F(width)(a); j++) for (long i = 0; i < F(height)(a); i++)
#define FOR_LOWER(a, i, j)                                                                         \
  for (long j = 0; j < F(width)(a); j++) for (long i = j; i < F(height)(a); i++)
#define NO_MATRIX ((Matrix){GENERAL, 0, 0, 0, 1})

static INLINE T *F(at)(Matrix a, long i, long j) {
  long down = a.form & TRANSPOSED ? a.distance : 1, across = a.form & TRANSPOSED ? 1 : a.distance;
  return a.data + i * down + j * across;
}

// The same numbers as a triangle, or as a general matrix.
static INLINE Matrix F(part)(Matrix a, long form) {
  if (a.form & TRANSPOSED && form & TRIANGULAR) form ^= TRIANGULAR;
  return a.form = (a.form & (TRANSPOSED | STRONG)) | form, a;
}

// The stored triangle as a lower one.
static INLINE Matrix F(as_lower)(Matrix a) {
  return a.form = (a.form & ~TRANSPOSED) | (a.form & UPPER ? TRANSPOSED : 0), a;
}

static INLINE Matrix F(block)(Matrix a, long i, long j, long rows, long columns) {
  return F(matrix)(a.form & (TRANSPOSED | STRONG), rows, columns, F(at)(a, i, j), a.distance);
}

static INLINE Matrix F(column_of)(Matrix a, long j) { return F(block)(a, 0, j, F(height)(a), 1); }

static INLINE Matrix F(vector)(long n, const T *data) {
  return F(matrix)(GENERAL, n, 1, data, MAX(n, 1));
}

// In a buffer, which the caller frees.
static INLINE Matrix F(fresh)(long form, long rows, long columns) {
  T *data = allocate_buffer(MAX(rows, 0) * MAX(columns, 0) * sizeof(T));
  return (Matrix){form, rows, columns, data, MAX(rows, 1)};
}

static INLINE Matrix F(zeros)(long form, long rows, long columns) {
  Matrix a = F(fresh)(form, rows, columns);
  return __builtin_memset(a.data, 0, rows * columns * sizeof(T)), a;
}

static INLINE void F(clear)(Matrix a) { FOR_STORED(a, i, j) a.data[i + j * a.distance] = 0; }
static INLINE void F(assign)(Matrix to, Matrix from) {
  FOR_EACH(to, i, j) AT(to, i, j) = AT(from, i, j);
}

static INLINE Matrix F(copy_of)(Matrix a) {
  Matrix copy = F(fresh)(a.form & STRONG, F(height)(a), F(width)(a));
  return F(assign)(copy, a), copy;
}

static INLINE void F(set_identity)(Matrix a) {
  FOR_STORED(a, i, j) a.data[i + j * a.distance] = i == j;
}

// B is replaced by the X of X A = B.
static INLINE void F(solve_right)(Matrix a, Matrix b) {
  F(solve)(F(transposed)(a), F(transposed)(b));
}

// How many elements of the diagonal come before its first zero.
static INLINE long F(regular_count)(Matrix a) {
  long count = 0;
  while (count < MIN(a.rows, a.columns) && a.data[count * (a.distance + 1)] != 0) count++;
  return count;
}

// Whether a derivative is zero, and so is each derivative of it.
static INLINE bool F(is_always_zero)(Matrix a) {
  _Pragma("clang fp reassociate(on)")
  T sum = 0;
  FOR_STORED(a, i, j) sum += ABS(a.data[i + j * a.distance]);
  return IS_ALWAYS(sum, 0);
}

// Whether a stored number is part of the matrix.
static INLINE bool F(counts)(Matrix a, long i, long j) {
  if (i == j) return !(a.form & UNIT);
  return !(a.form & (i < j ? LOWER : UPPER));
}

// Sorted values that are no further apart than this differ only by rounding.
static INLINE T F(resolution)(Matrix w) {
  T largest = w.rows < 1 ? 0 : MAX(ABS(w.data[0]), ABS(w.data[w.rows - 1]));
  return largest * (IS_SINGLE ? 32 * __FLT_EPSILON__ : 256 * (T)__DBL_EPSILON__);
}

static INLINE bool F(is_repeated)(Matrix w, long j) {
  T least = F(resolution)(w);
  return (j > 0 && !(ABS(w.data[j] - w.data[j - 1]) > least)) ||
         (j + 1 < w.rows && !(ABS(w.data[j] - w.data[j + 1]) > least));
}
