// The primitive that factors P A = L U and solves A X = B, and its derivatives.

long F(lu_primitive)(TAKES(a), TAKES(b), TAKES_PIVOTS) {
  Matrix a = TAKEN(a), factors = F(in_columns)(a);
  long m = factors.rows, n = factors.columns;
  long info = CALL(getrf, AS_INTEGER(m), AS_INTEGER(n), AS_MATRIX(factors), pivots);
  F(put_back)(a, factors);
  if (!info && b_rows > 0 && b_columns > 0) F(lu_solve)(a, (Pivots){words, pivots}, 0, TAKEN(b));
  return info;
}

// The derivatives follow an elimination by panels, at twice its cost.
#define PANEL 64

// Panel `j` of `count` pivots has a square on the diagonal (11), and the blocks below it (21),
// beside it (12) and beyond both (22).
#define LU_BLOCKS                                                                                  \
  long size = MIN(PANEL, count - j), next = j + size;                                              \
  long below = F(height)(d) - next, beside = F(width)(d) - next;                                   \
  Matrix l11 = F(part)(F(block)(l, j, j, size, size), LOWER | UNIT);                               \
  Matrix u11 = F(part)(F(block)(u, j, j, size, size), UPPER);                                      \
  Matrix l21 = F(block)(l, next, j, below, size), u12 = F(block)(u, j, next, size, beside);        \
  Matrix d11 = F(block)(d, j, j, size, size), d22 = F(block)(d, next, next, below, beside);        \
  Matrix d21 = F(block)(d, next, j, below, size), d12 = F(block)(d, j, next, size, beside);        \
  Matrix d_l11 = F(part)(d11, LOWER | STRICT), d_u11 = F(part)(d11, UPPER)

// D has the tangent of L U, and gets those of L and U.
static INLINE void F(push_elimination)(Matrix l, Matrix u, Matrix d, long count) {
  for (long j = 0; j < count; j += PANEL) {
    LU_BLOCKS;
    Matrix f = F(copy_of)(d11);
    F(clear)(d11), F(solve)(l11, f), F(solve_right)(u11, f);
    F(product)(1, l11, F(part)(f, LOWER | STRICT), d_l11);
    F(product)(1, F(part)(f, UPPER), u11, d_u11);
    free_buffer(f.data);
    F(product)(-1, l21, d_u11, d21), F(solve_right)(u11, d21);
    F(product)(-1, d_l11, u12, d12), F(solve)(l11, d12);
    F(product)(-1, d21, u12, d22), F(product)(-1, l21, d12, d22);
  }
}

static INLINE void F(pull_elimination)(Matrix l, Matrix u, Matrix d, long count) {
  for (long j = (count - 1) & -PANEL; j >= 0; j -= PANEL) {
    LU_BLOCKS;
    F(product)(-1, d22, F(transposed)(u12), d21), F(product)(-1, F(transposed)(l21), d22, d12);
    F(solve)(F(transposed)(l11), d12), F(product)(-1, d12, F(transposed)(u12), d_l11);
    F(solve_right)(F(transposed)(u11), d21), F(product)(-1, F(transposed)(l21), d21, d_u11);
    Matrix f = F(zeros)(STRONG, size, size);
    F(product)(1, F(transposed)(l11), d_l11, F(part)(f, LOWER | STRICT));
    F(product)(1, d_u11, F(transposed)(u11), F(part)(f, UPPER));
    F(solve)(F(transposed)(l11), f), F(solve_right)(F(transposed)(u11), f);
    F(assign)(d11, f), free_buffer(f.data);
  }
}

// Nothing is divided by the pivot of the last row. From any other that is zero, the factors jump.
#define LU_STEPS                                                                                   \
  Matrix a = TAKEN(a), d = SLOPE(a);                                                               \
  Pivots swaps = {words, pivots};                                                                  \
  long m = F(height)(a), n = F(width)(a), regular = F(regular_count)(a);                           \
  long count = MAX(MIN(regular, m - 1), 0);                                                        \
  bool is_solved = regular == n && x_rows > 0 && x_columns > 0, jumps = count < MIN(m - 1, n);     \
  Matrix rest = F(block)(d, count, count, m - count, n - count)

BODY(lu, tangent, TAKES_DUAL(a), TAKES_DUAL(x), TAKES_PIVOTS) {
  LU_STEPS;
  if (is_solved) F(product)(-1, d, TAKEN(x), SLOPE(x)), F(lu_solve)(a, swaps, 0, SLOPE(x));
  if (F(is_always_zero)(d)) return;
  F(permute)(d, 0, swaps), F(push_elimination)(a, a, d, count);
  if (jumps) F(undefined)(rest, UNFINISHED);
}

// Where only the solution is used, this takes O(n^2).
BODY(lu, adjoint, TAKES_DUAL(a), TAKES_DUAL(x), TAKES_PIVOTS) {
  LU_STEPS;
  if (!F(is_always_zero)(d)) {
    if (jumps) F(undefined)(rest, UNFINISHED | BACKWARDS);
    F(pull_elimination)(a, a, d, count), F(permute)(d, 1, swaps);
  }
  if (!is_solved) return;
  F(lu_solve)(a, swaps, 1, SLOPE(x)), F(product)(-1, SLOPE(x), F(transposed)(TAKEN(x)), d);
}
