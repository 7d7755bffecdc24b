// The primitive that solves A X = B for a triangular A, without a library.

#define LEAF 8  // Blocks on the diagonal up to this size take plain loops.

// Once `done` rows are finished, the last so many of them update as many of the next. That is the
// order of recursive halving, in which most of the work falls to large products.
#define LAST_BLOCK(done) ((done) & -(done))

// For a lower triangle of at most LEAF rows, and several columns of X side by side.
static INLINE void F(substitute)(View a, View x) {
  for (long j = 0; j < x.columns; j += TILE_ROWS) {
    Lanes rows[LEAF];
    ROLLED for (long i = 0; i < a.rows; i++) {
      Lanes row;
      UNROLLED for (long l = 0; l < TILE_ROWS; l++) row[l] = *F(place)(x, i, MIN(j + l, x.columns - 1));
      ROLLED for (long k = 0; k < i; k++) row -= *F(place)(a, i, k) * rows[k];
      rows[i] = row = a.ones ? row * (1 / *F(place)(a, i, i)) : row;
      UNROLLED for (long l = 0; l < TILE_ROWS; l++) *F(place)(x, i, MIN(j + l, x.columns - 1)) = row[l];
    }
  }
}

// The part that is `count` rows long and lies `skipped` rows from the top, or from the bottom.
static INLINE long F(start)(bool is_lower, long size, long skipped, long count) {
  return is_lower ? skipped : size - skipped - count;
}

NOINLINE void F(solve_primitive)(TAKES(a), TAKES(b)) {
  View views[2];
  F(views_of)(TAKEN(a), views);
  View a = views[0];
  F(views_of)(TAKEN(b), views);
  View x = views[0];
  if (F(adds_nothing)(&x)) return;
  bool is_lower = a.high <= 0;
  for (long n = a.rows, done = 0; done < n;) {
    long count = MIN(LEAF, n - done), i = F(start)(is_lower, n, done, count);
    View leaf = F(block)(a, i, i, count, count), part = F(block)(x, i, 0, count, x.columns);
    if (!is_lower) {  // Read from its far end, an upper triangle is a lower one.
      leaf.data = F(place)(leaf, count - 1, count - 1), part.data = F(place)(part, count - 1, 0);
      leaf.down = -leaf.down, leaf.across = -leaf.across, part.down = -part.down;
    }
    F(substitute)(leaf, part);
    if ((done += count) == n) break;
    long known = LAST_BLOCK(done), next = MIN(known, n - done);
    long from = F(start)(is_lower, n, done - known, known), to = F(start)(is_lower, n, done, next);
    F(multiply)(-1, F(block)(a, to, from, next, known), F(block)(x, from, 0, known, x.columns),
                F(block)(x, to, 0, next, x.columns));
  }
}
