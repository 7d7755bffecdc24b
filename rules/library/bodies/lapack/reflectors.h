// Products with the Q of a QR factorisation, as code that is differentiated like any other.
//
// Q is the product of the reflectors I - tau v v'. That is I - V inv(S) D V', where D has the taus
// on its diagonal and S is I + D triu(V' V, 1).
//
// Where a column is zero below the diagonal already, LAPACK does not reflect it, and tau is 0. It
// reflects any column nearby, so Q and R jump in sign there, and no slopes of v and tau can turn Q.
// The primitive marks such a tau as -0. It then counts as a reflection and a change of sign, which
// is the same matrix, and has the slopes of the neighbours whose sign has been changed back.

static INLINE bool F(is_idle)(T tau) { return tau == 0 && __builtin_signbit(tau); }

// B is replaced by Q B, or by Q' B. W has a row for each reflector, and zeros at first. It is left
// with what V multiplies.
static INLINE void F(reflect)(Matrix a, const T *tau, bool is_transposed, Matrix b, Matrix w) {
  long k = w.rows;
  Matrix v = F(part)(F(block)(a, 0, 0, F(height)(a), k), LOWER | UNIT), s = F(zeros)(UPPER, k, k);
  F(product)(1, F(transposed)(v), v, s);
  T *weights = allocate_buffer(2 * k * sizeof(T)), *signs = weights + k;
  for (long j = 0; j < k; j++) {
    bool is_idle = F(is_idle)(tau[j]) && AT(s, j, j) <= 1;
    weights[j] = is_idle ? 2 / AT(s, j, j) : tau[j], signs[j] = is_idle ? -1 : 1;
    for (long i = 0; i < j; i++) AT(s, i, j) *= weights[i];
  }
  s.form |= UNIT;
  if (!is_transposed) FOR_EACH(w, i, j) AT(b, i, j) *= signs[i];
  F(product)(1, F(transposed)(v), b, w);
  if (is_transposed) F(solve)(F(transposed)(s), w);
  FOR_EACH(w, i, j) AT(w, i, j) *= weights[i];
  if (!is_transposed) F(solve)(s, w);
  F(product)(-1, v, w, b);
  if (is_transposed) FOR_EACH(w, i, j) AT(b, i, j) *= signs[i];
  free_buffer(weights), free_buffer(s.data);
}
