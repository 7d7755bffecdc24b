// The primitive for the shortest X that brings A X closest to B, and its tangent. Singular values
// up to `cut` times the largest count as zero.

ROUTINE(gelsd, INTEGER, INTEGER, INTEGER, ARRAY, ARRAY, T *, const T *, int *, ARRAY, long *);

long F(fit_primitive)(TAKES(a), TAKES(b), TAKES(x), TAKES(s), long words, int *rank, double cut)
    LAPACK_PRIMITIVE("fit");
long F(fit_primitive)(TAKES(a), TAKES(b), TAKES(x), TAKES(s), long words, int *rank, double cut) {
  long m = a_rows, n = a_columns, count = 0;
  Matrix a = F(copy_of)(TAKEN(a)), both = F(zeros)(GENERAL, MAX(m, n), b_columns);
  F(assign)(F(block)(both, 0, 0, m, b_columns), TAKEN(b));
#define GELSD(...)                                                                                 \
  CALL(gelsd, AS_INTEGER(m), AS_INTEGER(n), AS_INTEGER(b_columns), AS_MATRIX(a), AS_MATRIX(both),  \
       s_data, &(T){cut}, rank, __VA_ARGS__)
  T best = 0;
  GELSD(ASKING(best), &count);
  Matrix work = F(fresh)(GENERAL, ROOM_OR(ANY_ROOM, (long)best), 1);
  long *integers = allocate_buffer(count * sizeof(long));
  long info = GELSD(AS_ARRAY(work.data, work.rows), integers);
  F(assign)(TAKEN(x), both);
  free_buffer(a.data), free_buffer(both.data), free_buffer(work.data), free_buffer(integers);
  return info;
}

// X = V G U' B, where G has the reciprocals of the singular values that count. No gap between two
// of those appears below, so they may be repeated.
BODY(fit, tangent, TAKES_DUAL(a), TAKES_DUAL(b), TAKES_DUAL(x), TAKES_DUAL(s), long words,
     int *rank, double cut, double *d_cut) {
  Matrix a = TAKEN(a), s = TAKEN(s), d_x = SLOPE(x);
  long m = a.rows, n = a.columns, k = s.rows, count = x_columns, kept = *rank;
  Matrix u = F(fresh)(GENERAL, m, k), v = F(fresh)(GENERAL, n, k), g = F(fresh)(GENERAL, k, 1);
  F(svd_primitive)(SPREAD(a), SPREAD(g), SPREAD(u), SPREAD(F(transposed)(v)), 's', 0, ANY_ROOM);
  for (long i = 0; i < k; i++) g.data[i] = i < kept ? 1 / s.data[i] : 0;

  // B = U C + R.
  Matrix c = F(zeros)(GENERAL, k, count), r = F(copy_of)(TAKEN(b));
  F(product)(1, F(transposed)(u), r, c), F(product)(-1, u, c, r);

  // dX = V (G Y + total), and for a wide A also a part from its null space.
  Matrix y = F(zeros)(STRONG, k, count), total = F(zeros)(STRONG, k, count);
  if (b_slope) F(product)(1, F(transposed)(u), SLOPE(b), y);
  if (a_slope) {
    Matrix d_a = SLOPE(a), turned = F(zeros)(STRONG, m, k), p = F(zeros)(STRONG, k, k);
    F(product)(1, d_a, v, turned), F(product)(1, F(transposed)(u), turned, p);
    for (long i = 0; i < k; i++) s_slope[i] = AT(p, i, i);
    FOR_LOWER(p, i, j) {
      T lower = AT(p, i, j), upper = AT(p, j, i), both = g.data[i] * g.data[j];
      if (i < kept || j >= kept) {
        AT(p, i, j) = -both * lower, AT(p, j, i) = -both * upper;
        continue;
      }
      T even = g.data[j] * (lower + upper) / (2 * (s.data[j] - s.data[i]));
      T odd = g.data[j] * (upper - lower) / (2 * (s.data[j] + s.data[i]));
      AT(p, i, j) = even + odd, AT(p, j, i) = even - odd;
    }
    F(product)(1, p, c, total);
    if (m > n) {
      Matrix z = F(zeros)(STRONG, k, count);
      F(product)(1, F(transposed)(turned), r, z);
      FOR_EACH(z, i, j) AT(y, i, j) += g.data[i] * AT(z, i, j);
      free_buffer(z.data);
    } else if (m < n) {
      Matrix z = F(zeros)(GENERAL, m, count);
      FOR_EACH(c, i, j) AT(c, i, j) *= g.data[i] * g.data[i];
      F(product)(1, u, c, z), F(product)(1, F(transposed)(d_a), z, d_x);
      F(product)(-1, F(transposed)(v), d_x, total), free_buffer(z.data);
    }
    free_buffer(turned.data), free_buffer(p.data);
  }
  FOR_EACH(y, i, j) AT(total, i, j) += g.data[i] * AT(y, i, j);
  F(product)(1, v, total, d_x);
  free_buffer(u.data), free_buffer(v.data), free_buffer(g.data), free_buffer(c.data);
  free_buffer(r.data), free_buffer(y.data), free_buffer(total.data);
}
