// Two primitives that are linear, so that each is its own derivative.

void F(permute_primitive)(TAKES(b), long backwards, TAKES_PIVOTS) {
  Matrix b = TAKEN(b);
  long step = 1 + is_wide(), count = words / step, width = F(width)(b);
  for (long i = 0; i < count && width > 0; i++)
    stop_if(pivots[i * step] < 1 || pivots[i * step] > F(height)(b), ILLEGAL_ARGUMENT);
  // A few columns at a time stay in the cache.
  for (long first = 0, most = b.form & TRANSPOSED ? width : 4; first < width; first += most)
    for (long k = 0; k < count; k++) {
      long i = backwards ? count - 1 - k : k, other = pivots[i * step] - 1;
      for (long j = first; j < MIN(first + most, width) && other != i; j++)
        SWAP(T, AT(b, i, j), AT(b, other, j));
    }
}

BODY(permute, tangent, TAKES_DUAL(b), long backwards, TAKES_PIVOTS) {
  F(permute)(SLOPE(b), backwards, (Pivots){words, pivots});
}

BODY(permute, adjoint, TAKES_DUAL(b), long backwards, TAKES_PIVOTS) {
  F(permute)(SLOPE(b), !backwards, (Pivots){words, pivots});
}

void F(undefined_primitive)(TAKES(x), long why) {
  Matrix x = TAKEN(x);
  bool is_used = 0;
  FOR_STORED(x, i, j) is_used |= F(counts)(x, i, j) && *F(stored)(x, i, j) != 0;
  if (!is_used) return;
  stop_if(why & BACKWARDS, NO_DERIVATIVE[why & ~BACKWARDS]);
  FOR_STORED(x, i, j) if (F(counts)(x, i, j)) *F(stored)(x, i, j) = __builtin_nan("");
}

BODY(undefined, tangent, TAKES_DUAL(x), long why) { F(undefined)(SLOPE(x), why); }
BODY(undefined, adjoint, TAKES_DUAL(x), long why) { F(undefined)(SLOPE(x), why ^ BACKWARDS); }
