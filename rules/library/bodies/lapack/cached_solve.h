// A solve whose factors nothing else uses. They have no derivative: to the primitive that solves,
// they are only a faster way to A, whose numbers it never reads.

long F(factor_primitive)(TAKES(a), TAKES_PIVOTS) LAPACK_PRIMITIVE("factor");
long F(factor_primitive)(TAKES(a), TAKES_PIVOTS) {
  return F(lu_primitive)(SPREAD(TAKEN(a)), SPREAD(NO_MATRIX), words, pivots);
}

// B is replaced by the X of A X = B. The factors are those of A, or of its transpose.
#define TAKES_FACTORS TAKES_PIVOTS, const T *factors, long is_transposed
void F(cached_primitive)(TAKES(a), TAKES(b), TAKES_FACTORS) LAPACK_PRIMITIVE("cached");
void F(cached_primitive)(TAKES(a), TAKES(b), TAKES_FACTORS) {
  Matrix both = F(matrix)(GENERAL, a_rows, a_rows, factors, a_rows);
  F(lu_solve)(both, (Pivots){words, pivots}, is_transposed, TAKEN(b));
}

static INLINE void F(cached_solve)(Matrix a, Matrix b, const T *factors, Pivots pivots,
                                   bool is_transposed) {
  F(cached_primitive)(SPREAD(a), SPREAD(b), pivots.words, pivots.data, factors, is_transposed);
}

BODY(cached, tangent, TAKES_DUAL(a), TAKES_DUAL(x), TAKES_FACTORS) {
  if (a_slope) F(product)(-1, SLOPE(a), TAKEN(x), SLOPE(x));
  F(cached_solve)(TAKEN(a), SLOPE(x), factors, (Pivots){words, pivots}, is_transposed);
}

BODY(cached, adjoint, TAKES_DUAL(a), TAKES_DUAL(x), TAKES_FACTORS) {
  Matrix turned = F(transposed)(TAKEN(a));
  F(cached_solve)(turned, SLOPE(x), factors, (Pivots){words, pivots}, !is_transposed);
  if (a_slope) F(product)(-1, SLOPE(x), F(transposed)(TAKEN(x)), SLOPE(a));
}
