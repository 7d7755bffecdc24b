// The derivatives of solving A X = B. Both see X in the place of B.

DEFINE("solve.tangent", INLINE void F(solve_tangent)(TAKES_DUAL(a), TAKES_DUAL(x))) {
  if (a_slope) F(product)(-1, SLOPE(a), TAKEN(x), SLOPE(x));
  F(solve)(TAKEN(a), SLOPE(x));
}

DEFINE("solve.adjoint", INLINE void F(solve_adjoint)(TAKES_DUAL(a), TAKES_DUAL(x))) {
  F(solve)(F(transposed)(TAKEN(a)), SLOPE(x));
  if (a_slope) F(product)(-1, SLOPE(x), F(transposed)(TAKEN(x)), SLOPE(a));
}
