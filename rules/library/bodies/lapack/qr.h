// The primitive that factors A = Q R, and its tangent. reflectors.h says how Q is stored.

void F(qr_primitive)(TAKES(a), TAKES(tau), long room) {
  Matrix a = F(in_columns)(TAKEN(a));
  room = ROOM_OR(room, MAX(F(geqrf_room)(a.rows, a.columns), MAX(a.columns, 1)));
  Matrix work = F(fresh)(GENERAL, MAX(room, 1), 1);
  CALL(geqrf, AS_INTEGER(a.rows), AS_INTEGER(a.columns), AS_MATRIX(a), tau_data,
       AS_ARRAY(work.data, room));
  for (long i = 0; i < MIN(tau_rows, a.rows - 1); i++)
    if (tau_data[i] == 0) tau_data[i] = -0.0;
  free_buffer(work.data), F(put_back)(TAKEN(a), a);
}

// Q has k columns, of which the first `count` have a reflector and a regular R.
BODY(qr, tangent, TAKES_DUAL(a), TAKES_DUAL(tau), long room) {
  Matrix a = TAKEN(a), d = SLOPE(a);
  long m = F(height)(a), n = F(width)(a), k = MIN(m, n), count = MIN(F(regular_count)(a), m - 1);
  if (k < 1) return;
  Matrix q = F(fresh)(GENERAL, m, k), w = F(zeros)(GENERAL, k, k);
  F(set_identity)(q), F(reflect)(a, tau_data, 0, q, w);

  // G = -dA inv(R), and -Q' G is the sum of Q' dQ, which is antisymmetric, and an upper triangle X.
  Matrix g = F(fresh)(STRONG, m, count), x = F(zeros)(STRONG, k, k), z = F(zeros)(STRONG, k, n);
  FOR_EACH(g, i, j) AT(g, i, j) = -AT(d, i, j);
  F(solve_right)(F(part)(F(block)(a, 0, 0, count, count), UPPER), g);
  F(product)(-1, F(transposed)(q), g, F(block)(x, 0, 0, k, count));

  // dR = Q' dA - Q' dQ R.
  Matrix r = F(part)(F(block)(a, 0, 0, k, n), UPPER), turn = F(part)(x, LOWER | STRICT);
  F(product)(1, F(transposed)(q), d, z);
  F(product)(-1, turn, r, z), F(product)(1, F(transposed)(turn), r, z);

  // G becomes -dQ = G + Q X. V and W are the LU factors of a constant less Q.
  FOR_LOWER(x, i, j) if (i > j) AT(x, j, i) += AT(x, i, j);
  F(product)(1, F(block)(q, 0, 0, m, count), F(part)(F(block)(x, 0, 0, count, count), UPPER), g);
  F(push_elimination)(a, w, g, count);
  FOR_EACH(d, i, j) AT(d, i, j) = i <= j ? AT(z, i, j) : j < count ? AT(g, i, j) : AT(d, i, j);

  bool jumps = count < MIN(m - 1, n);
  if (jumps) F(undefined)(F(block)(d, count, count, m - count, n - count), UNFINISHED);
  for (long j = 0; j < k; j++) {
    bool is_idle = j < count && F(is_idle)(tau_data[j]);
    if (is_idle) F(undefined)(F(block)(g, j + 1, j, m - j - 1, 1), IDLE_REFLECTOR);
    tau_slope[j] = j < count ? AT(g, j + is_idle, j) : jumps ? AT(d, j, j) : 0;
  }
  free_buffer(q.data), free_buffer(w.data), free_buffer(g.data);
  free_buffer(x.data), free_buffer(z.data);
}
