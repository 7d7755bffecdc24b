// The primitive C += alpha A B for all forms, by the routines of the user's library.

#define BLOCK 32  // Triangles up to this size are written out, with their zeros.
#define TINY 32   // Up to this many terms cost less than the way to the library.

// The letter and the leading dimension with which the library takes the view, or no letter.
static char F(operation)(View a, long *distance) {
  *distance = a.columns == 1 ? a.rows : a.across;
  if (!a.is_conjugated && (a.down == 1 || a.rows == 1) && *distance >= a.rows) return 'N';
  *distance = a.rows == 1 ? a.columns : a.down;
  if ((a.across != 1 && a.columns != 1) || *distance < a.columns) return 0;
  return a.is_conjugated ? 'C' : 'T';
}

// The first column as a vector of the library's, which takes its lowest address.
#define AS_VECTOR(a) AS_ARRAY((a).data + MIN((a).down, 0) * ((a).rows - 1), (a).down)

static void F(multiply_full)(T alpha, View a, View b, View c) {
  if (c.columns > 1 && (c.rows == 1 || c.down != 1))
    return F(multiply_full)(alpha, F(flipped)(b), F(flipped)(a), F(flipped)(c));
  long m = c.rows, n = c.columns, k = a.columns, lda, ldb;
  if (m == 1) a.down = c.down = 1;
  if (k == 1) a.across = b.down = 1;
  if (n == 1) b.across = 1;
  if (!(a.down && a.across && b.down && b.across && c.down) || m * n * k == 1)
    return F(multiply_by_loops)(alpha, a, b, c);
#if !IS_COMPLEX
  if (m == 1) {
    *c.data += alpha * F(dot_routine)(AS_INTEGER(k), AS_VECTOR(F(flipped)(a)), AS_VECTOR(b));
    return;
  }
  if (k == 1 && n > 1)
    return F(ger_routine)(IN_COLUMNS AS_INTEGER(m), AS_INTEGER(n), AS_SCALAR(alpha), AS_VECTOR(a),
                          AS_VECTOR(F(flipped)(b)), AS_ARRAY(c.data, c.across));
#endif
  if (k == 1 && n == 1 && !a.is_conjugated)
    return F(axpy_routine)(AS_INTEGER(m), AS_SCALAR(alpha * F(element)(b, 0, 0)), AS_VECTOR(a),
                           AS_VECTOR(c));
  char first = F(operation)(a, &lda), second = F(operation)(b, &ldb);
  if (!first || (n == 1 ? b.is_conjugated : !second)) {
    View *odd = first ? &b : &a;
    *odd = F(written_out)(*odd, allocate_buffer(odd->rows * odd->columns * sizeof(T)));
    F(multiply_full)(alpha, a, b, c);
    free_buffer(odd->data);
  } else if (n == 1) {
    F(gemv_routine)(IN_COLUMNS AS_OPERATION(first), AS_INTEGER(first == 'N' ? m : k),
                    AS_INTEGER(first == 'N' ? k : m), AS_SCALAR(alpha), AS_ARRAY(a.data, lda),
                    AS_VECTOR(b), AS_SCALAR(1), AS_VECTOR(c) OF_ONE_LETTER);
  } else {
    F(gemm_routine)(IN_COLUMNS AS_OPERATION(first), AS_OPERATION(second), AS_INTEGER(m),
                    AS_INTEGER(n), AS_INTEGER(k), AS_SCALAR(alpha), AS_ARRAY(a.data, lda),
                    AS_ARRAY(b.data, ldb), AS_SCALAR(1), AS_ARRAY(c.data, c.across) OF_ONE_LETTER);
  }
}

static NOINLINE void F(multiply_small)(T alpha, View a, View b, View c) {
  T left[BLOCK * BLOCK], right[BLOCK * BLOCK], sum[BLOCK * BLOCK];
  if (!F(is_full)(a)) a = F(written_out)(a, left);
  if (!F(is_full)(b)) b = F(written_out)(b, right);
  if (F(is_full)(c)) return F(multiply_full)(alpha, a, b, c);
  __builtin_memset(sum, 0, c.rows * c.columns * sizeof(T));
  F(multiply_full)(alpha, a, b, F(dense_view)(sum, c.rows, c.columns));
  FOR_STORED(c, i, j) if (F(is_stored)(c, i, j)) *F(place)(c, i, j) += sum[i + j * c.rows];
}

// Halves the longest side of a triangle, until each block is full, void or small.
static void F(multiply_by_blocks)(T alpha, View a, View b, View c) {
  if (F(is_void)(a) || F(is_void)(b) || F(is_void)(c)) return;
  bool is_plain[] = {F(is_full)(a), F(is_full)(b), F(is_full)(c)};
  long m = c.rows, n = c.columns, k = a.columns;
  long down = is_plain[0] && is_plain[2] ? 0 : m, across = is_plain[1] && is_plain[2] ? 0 : n;
  long longest = MAX(MAX(down, across), is_plain[0] && is_plain[1] ? 0 : k);
  if (!longest) return F(multiply_full)(alpha, a, b, c);
  if (longest <= BLOCK) return F(multiply_small)(alpha, a, b, c);
  long half = (longest / 2 + 7) & -8;
  for (long from = 0; from < longest; from += half, half = longest - half)
    if (longest == down)
      F(multiply_by_blocks)(alpha, F(block)(a, from, 0, half, k), b, F(block)(c, from, 0, half, n));
    else if (longest == across)
      F(multiply_by_blocks)(alpha, a, F(block)(b, 0, from, k, half), F(block)(c, 0, from, m, half));
    else
      F(multiply_by_blocks)(alpha, F(block)(a, 0, from, m, half), F(block)(b, from, 0, half, n), c);
}

#if !IS_COMPLEX
static char F(triangle)(Matrix a) { return a.form & LOWER ? 'L' : 'U'; }

// By symv or symm, if one of them fits.
static bool F(multiply_symmetric)(T alpha, Matrix a, View b, View c) {
  long m = c.rows, n = c.columns, ldb, ldc;
  if (!(a.form & SYMMETRIC) || m == 1 || !F(is_full)(b) || !F(is_full)(c)) return 0;
  if (n == 1 && b.down && c.down) {
    F(symv_routine)(IN_COLUMNS AS_TRIANGLE(F(triangle)(a)), AS_INTEGER(m), AS_SCALAR(alpha),
                    AS_ARRAY(a.data, a.distance), AS_VECTOR(b), AS_SCALAR(1),
                    AS_VECTOR(c) OF_ONE_LETTER);
    return 1;
  }
  char turn = F(operation)(b, &ldb);
  if (!turn || turn != F(operation)(c, &ldc)) return 0;
  F(symm_routine)(IN_COLUMNS AS_SIDE(turn == 'N' ? 'L' : 'R'), AS_TRIANGLE(F(triangle)(a)),
                  AS_INTEGER(turn == 'N' ? m : n), AS_INTEGER(turn == 'N' ? n : m),
                  AS_SCALAR(alpha), AS_ARRAY(a.data, a.distance), AS_ARRAY(b.data, ldb),
                  AS_SCALAR(1), AS_ARRAY(c.data, ldc) OF_ONE_LETTER);
  return 1;
}

// By syrk, if B is the transpose of A and C a plain triangle.
static bool F(multiply_gram)(T alpha, View a, View b, Matrix c) {
  long lda;
  char turn = F(operation)(a, &lda);
  if (!turn || !(c.form & TRIANGULAR) || c.form & (STRICT | SYMMETRIC) || c.rows != c.columns)
    return 0;
  if (a.data != b.data || a.down != b.across || a.across != b.down || c.rows == 1) return 0;
  if (!F(is_full)(a) || !F(is_full)(b)) return 0;
  F(syrk_routine)(IN_COLUMNS AS_TRIANGLE(F(triangle)(c)), AS_OPERATION(turn), AS_INTEGER(c.rows),
                  AS_INTEGER(a.columns), AS_SCALAR(alpha), AS_ARRAY(a.data, lda), AS_SCALAR(1),
                  AS_ARRAY(c.data, c.distance) OF_ONE_LETTER);
  return 1;
}
#endif

// Of general matrices. A term that is zero by a strong factor is left out.
static INLINE void F(multiply_tiny)(T alpha, Matrix a, Matrix b, Matrix c) {
  View left = F(plain_view)(a), right = F(plain_view)(b), sum = F(plain_view)(c);
  FOR_STORED(sum, i, j) {
    T total = 0;
    _Pragma("clang loop vectorize(disable) unroll(disable)")
    for (long k = 0; k < left.columns; k++) {
      T x = *F(place)(left, i, k), y = *F(place)(right, k, j);
      if (!(a.form & STRONG && x == 0) && !(b.form & STRONG && y == 0)) total += x * y;
    }
    *F(place)(sum, i, j) += alpha * total;
  }
}

static NOINLINE void F(multiply)(T alpha, Matrix a, Matrix b, Matrix c) {
  View left[2], right[2], sum[2];
  int lefts = F(views_of)(a, left), rights = F(views_of)(b, right), sums = F(views_of)(c, sum);
  if (F(vanishes)(left[0]) || F(vanishes)(right[0])) return;
  bool is_delicate = F(may_spoil)(left[0], right[0]) || F(may_spoil)(right[0], left[0]);
#if !IS_COMPLEX
  if (!is_delicate &&
      (F(multiply_symmetric)(alpha, a, right[0], sum[0]) ||
       F(multiply_symmetric)(alpha, b, F(flipped)(left[0]), F(flipped)(sum[0])) ||
       F(multiply_gram)(alpha, left[0], right[0], c)))
    return;
#endif
  __auto_type multiply = is_delicate ? F(multiply_by_loops) : F(multiply_by_blocks);
  for (int i = 0; i < lefts; i++)
    for (int j = 0; j < rights; j++)
      for (int k = 0; k < sums; k++) multiply(alpha, left[i], right[j], sum[k]);
}

void F(product_primitive)(R real, R imaginary, TAKES(a), TAKES(b), TAKES(c)) {
  Matrix a = TAKEN(a), b = TAKEN(b), c = TAKEN(c);
  T alpha = F(number)(real, imaginary);
  long forms = a.form | b.form | c.form, depth = F(width)(a);
  stop_if(forms & INVALID, UNKNOWN_OPTION);
  if (alpha == 0 || c.rows < 1 || c.columns < 1 || depth < 1) return;
  bool is_general = !(forms & (TRIANGULAR | IS_COMPLEX * CONJUGATED));
  if (is_general && depth <= TINY && c.rows * c.columns * depth <= TINY)
    F(multiply_tiny)(alpha, a, b, c);
  else F(multiply)(alpha, a, b, c);
}
