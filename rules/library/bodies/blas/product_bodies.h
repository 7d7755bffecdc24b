// The derivatives of C += alpha A B, which are such products again.

// The slope of C in alpha, in a buffer. Where alpha is zero, A and B may be anything, and so an
// infinity or a NaN counts as zero.
static INLINE Matrix F(slope_in_alpha)(T alpha, Matrix a, Matrix b, Matrix c) {
  Matrix slope = F(zeros_like)(c);
  F(product)(1, a, b, slope);
  if (alpha == 0)
    FOR_STORED(slope, i, j) if (!F(is_finite)(*F(stored)(slope, i, j))) *F(stored)(slope, i, j) = 0;
  return slope;
}

// As STRONG_PRODUCT, for complex numbers too.
static INLINE T F(times)(T strong, T other) {
  R a = __real__ strong, b = __imag__ strong, c = __real__ other, d = __imag__ other;
  if (!IS_COMPLEX) return STRONG_PRODUCT(a, c);
  return F(number)(STRONG_PRODUCT(a, c) - STRONG_PRODUCT(b, d),
                   STRONG_PRODUCT(a, d) + STRONG_PRODUCT(b, c));
}

#define PRODUCT_BODY(name)                                                                         \
  INLINE void F(name)(R real, R *d_real, R imaginary, R *d_imaginary, TAKES_DUAL(a),               \
                      TAKES_DUAL(b), TAKES_DUAL(c))

DEFINE("product.tangent", PRODUCT_BODY(product_tangent)) {
  T alpha = F(number)(real, imaginary);
  Matrix a = TAKEN(a), b = TAKEN(b), d_c = SLOPE(c);
  if (a_slope) F(product)(alpha, SLOPE(a), b, d_c);
  if (b_slope) F(product)(alpha, a, SLOPE(b), d_c);
  if (!d_real && !d_imaginary) return;
  T d_alpha = F(number)(d_real ? *d_real : 0, d_imaginary ? *d_imaginary : 0);
  Matrix slope = F(slope_in_alpha)(alpha, a, b, d_c);
  FOR_STORED(d_c, i, j) *F(stored)(d_c, i, j) += F(times)(d_alpha, *F(stored)(slope, i, j));
  free_buffer(slope.data);
}

DEFINE("product.adjoint", PRODUCT_BODY(product_adjoint)) {
  T alpha = F(conjugate)(F(number)(real, imaginary));
  Matrix a = TAKEN(a), b = TAKEN(b), d_c = SLOPE(c);
  if (d_real || d_imaginary) {
    T sum = 0;
    Matrix slope = F(slope_in_alpha)(alpha, a, b, d_c);
    FOR_STORED(d_c, i, j) {
      T part = F(conjugate)(*F(stored)(slope, i, j));
      bool is_target = d_c.form & LOWER ? i >= j : !(d_c.form & UPPER) || i <= j;
      if (is_target) sum += F(times)(*F(stored)(d_c, i, j), part);
    }
    free_buffer(slope.data);
    if (d_real) *d_real += __real__ sum;
    if (d_imaginary) *d_imaginary += __imag__ sum;
  }
  if (a_slope) F(product)(alpha, d_c, F(adjoint)(b), SLOPE(a));
  if (b_slope) F(product)(alpha, F(adjoint)(a), d_c, SLOPE(b));
}
