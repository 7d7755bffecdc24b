// The primitives on one vector: its length, with derivatives, and the place of its largest element.

R F(norm_primitive)(TAKES(x)) {
  return F(nrm2_routine)(AS_INTEGER(x_columns), AS_ARRAY(x_data, x_distance));
}

long F(largest_primitive)(TAKES(x)) {
  return F(amax_routine)(AS_INTEGER(x_columns), AS_ARRAY(x_data, x_distance));
}

// Each element is divided by the length first, so that nothing overflows. At zero there is no
// slope. Where the step is not positive, libraries differ on whether they give zero.

DEFINE("norm.tangent", INLINE void F(norm_tangent)(TAKES_DUAL(x), R norm, R *d_norm)) {
  R sum = 0;
  for (long j = 0; j < x_columns && norm != 0; j++)
    sum += STRONG_PRODUCT(*F(stored)(SLOPE(x), 0, j), *F(stored)(TAKEN(x), 0, j) / norm);
  *d_norm = sum;
}

DEFINE("norm.adjoint", INLINE void F(norm_adjoint)(TAKES_DUAL(x), R norm, R *d_norm)) {
  R seed = *d_norm;
  for (long j = 0; j < x_columns && norm != 0; j++)
    *F(stored)(SLOPE(x), 0, j) += STRONG_PRODUCT(seed, *F(stored)(TAKEN(x), 0, j) / norm);
}
