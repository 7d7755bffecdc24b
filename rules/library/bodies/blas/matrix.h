// Matrices, and the primitives on them. The rules know those by their summaries in blas.dl.

// `rows` by `columns` numbers, whose columns start `distance` apart. A vector is one row, which
// starts from its far end if the distance is negative.
typedef struct { long form, rows, columns; T *data; long distance; } F(matrix_type);

#define Matrix F(matrix_type)
#define PARTS (1 + IS_COMPLEX)

// The primitives take a matrix member by member, and count in real numbers. Their bodies take a
// pointer to its derivative too.
#define TAKES(a) long a##_form, long a##_rows, long a##_columns, T *a##_data, long a##_distance
#define TAKES_DUAL(a)                                                                              \
  long a##_form, long a##_rows, long a##_columns, T *a##_data, T *a##_slope, long a##_distance
#define SPREAD(a) (a).form, (a).rows * PARTS, (a).columns, (a).data, (a).distance * PARTS
#define TAKEN(a) (Matrix){a##_form, a##_rows / PARTS, a##_columns, a##_data, a##_distance / PARTS}
#define SLOPE(a) F(slope)(TAKEN(a), a##_slope)

#define FOR_STORED(a, i, j)                                                                        \
  for (long j = 0; j < (a).columns; j++) for (long i = 0; i < (a).rows; i++)

void F(product_primitive)(R real, R imaginary, TAKES(a), TAKES(b), TAKES(c)) PRIMITIVE("product");
void F(solve_primitive)(TAKES(a), TAKES(b)) PRIMITIVE("solve");
R F(norm_primitive)(TAKES(x)) PRIMITIVE("norm");
long F(largest_primitive)(TAKES(x)) PRIMITIVE("largest");

// One that is `rows` by `columns` once its form has been applied.
static INLINE Matrix F(matrix)(long form, long rows, long columns, const void *data,
                               long distance) {
  if (form & TRANSPOSED) SWAP(long, rows, columns);
  return (Matrix){form, rows, columns, (T *)data, distance};
}

static INLINE Matrix F(row)(long n, const void *data, long step) {
  return (Matrix){GENERAL, 1, n, (T *)data, step};
}

static INLINE Matrix F(column)(long n, const void *data, long step) {
  return (Matrix){TRANSPOSED, 1, n, (T *)data, step};
}

static INLINE Matrix F(toggled)(Matrix a, long form) { return a.form ^= form, a; }
static INLINE Matrix F(transposed)(Matrix a) { return F(toggled)(a, TRANSPOSED); }
static INLINE Matrix F(adjoint)(Matrix a) {
  return F(toggled)(a, TRANSPOSED | IS_COMPLEX * CONJUGATED);
}
static INLINE long F(height)(Matrix a) { return a.form & TRANSPOSED ? a.columns : a.rows; }
static INLINE long F(width)(Matrix a) { return a.form & TRANSPOSED ? a.rows : a.columns; }

// The derivative of the matrix, whose numbers are at `data`.
static INLINE Matrix F(slope)(Matrix a, T *data) {
  a.form = (a.form & UNIT ? a.form ^ UNIT ^ STRICT : a.form) | STRONG;
  return a.data = data, a;
}

// A stored number, whatever the form.
static INLINE T *F(stored)(Matrix a, long i, long j) {
  return a.data + i + (a.distance < 0 ? j + 1 - a.columns : j) * a.distance;
}

// Zeros in the same shape and form, in a buffer.
static INLINE Matrix F(zeros_like)(Matrix a) {
  size_t size = MAX(a.rows, 0) * MAX(a.columns, 0) * sizeof(T);
  a.data = __builtin_memset(allocate_buffer(size), 0, size);
  return a.distance = a.rows, a;
}

static INLINE T F(conjugate)(T x) {
#if IS_COMPLEX
  __imag__ x = -__imag__ x;
#endif
  return x;
}

static INLINE bool F(is_finite)(T x) {
  return __builtin_isfinite(__real__ x) & __builtin_isfinite(__imag__ x);
}

static INLINE T F(number)(R real, R imaginary) {
#if IS_COMPLEX
  return __builtin_complex(real, imaginary);
#else
  return real;
#endif
}

// C += alpha A B. Nothing is read where alpha is zero.
static INLINE void F(product)(T alpha, Matrix a, Matrix b, Matrix c) {
  if (IS_COMPLEX && c.form & CONJUGATED) {
    alpha = F(conjugate)(alpha);
    a.form ^= CONJUGATED, b.form ^= CONJUGATED, c.form ^= CONJUGATED;
  }
  F(product_primitive)(__real__ alpha, __imag__ alpha, SPREAD(a), SPREAD(b), SPREAD(c));
}

// B is replaced by the X of A X = B. A is triangular, and B general.
static INLINE void F(solve)(Matrix a, Matrix b) { F(solve_primitive)(SPREAD(a), SPREAD(b)); }
