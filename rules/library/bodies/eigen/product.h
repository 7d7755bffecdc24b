// The primitive C += alpha A B without a library, in Goto's way: blocks of A and B are packed, and
// a tile of C is summed in registers.

// A tile takes 12 of SSE's 16 registers, or 6 of AVX's.
typedef T F(lanes_type) __attribute__((vector_size(32), aligned(sizeof(T))));
#define Lanes F(lanes_type)
#define TILE_ROWS (long)(sizeof(Lanes) / sizeof(T))
#define TILE_COLUMNS 6
#define BLOCK_ROWS 96
#define BLOCK_DEPTH 128

#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")

// Outside these columns, `count` rows from row `i` on hold only zeros. The one column more is for a
// diagonal of ones.
static INLINE long F(first_column)(const View *a, long i) { return MAX(i + a->low - 1, 0); }
static INLINE long F(end_column)(const View *a, long i, long count) {
  return MIN(i + count + a->high + 1, a->columns);
}

// Copies those columns of the rows side by side. The last row stands in for any past it.
static INLINE void F(pack)(const View *view, long i, long count, T *restrict to) {
  View a = *view;
  long first = F(first_column)(view, i), end = F(end_column)(view, i, count);
  long last = MIN(count, a.rows - i) - 1;
  ROLLED for (long k = first; k < end; k++) {
    const T *from = F(place)(a, i, k);
    T *line = to + k * count;
    if (k < i + last + a.low || k > i + a.high)
      ROLLED for (long r = 0; r < count; r++) line[r] = F(element)(a, i + MIN(r, last), k);
    else if (a.down == 1 && last == count - 1) __builtin_memcpy(line, from, count * sizeof(T));
    else UNROLLED for (long r = 0; r < count; r++) line[r] = from[MIN(r, last) * a.down];
  }
}

static INLINE void F(multiply_tile)(T alpha, long from, long to, const Lanes *left, const T *right,
                                    View c) {
  Lanes sums[TILE_COLUMNS] = {0}, tile[TILE_COLUMNS];
  _Pragma("clang loop unroll_count(2)") for (long k = from; k < to; k++)
    UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) sums[j] += left[k] * right[k * TILE_COLUMNS + j];
  if (c.rows == TILE_ROWS && c.down == 1 && F(is_full)(c)) {
    UNROLLED for (int j = 0; j < TILE_COLUMNS; j++)
      if (j < c.columns) *(Lanes *)F(place)(c, 0, j) += alpha * sums[j];
    return;
  }
  UNROLLED for (int j = 0; j < TILE_COLUMNS; j++) tile[j] = alpha * sums[j];
  ROLLED for (long j = 0; j < c.columns; j++)
    ROLLED for (long i = MAX(j - c.high, 0), end = MIN(j - c.low + 1, c.rows); i < end; i++)
      *F(place)(c, i, j) += ((T *)&tile[j])[i];
}

// B comes transposed, so that it is packed as A is.
static INLINE void F(multiply_block)(T alpha, View a, View b, View c) {
  Lanes left[BLOCK_ROWS / TILE_ROWS * BLOCK_DEPTH] __attribute__((aligned(64)));
  T right[TILE_COLUMNS * BLOCK_DEPTH];
  for (long i = 0; i < c.rows; i += TILE_ROWS) F(pack)(&a, i, TILE_ROWS, (T *)left + i * a.columns);
  for (long j = 0; j < c.columns; j += TILE_COLUMNS) {
    long columns = MIN(TILE_COLUMNS, c.columns - j);
    long top = MAX(j - c.high, 0) & -TILE_ROWS, bottom = MIN(j + columns - c.low, c.rows);
    long first = F(first_column)(&b, j), end = F(end_column)(&b, j, TILE_COLUMNS);
    if (top < bottom) F(pack)(&b, j, TILE_COLUMNS, right);
    for (long i = top; i < bottom; i += TILE_ROWS)
      F(multiply_tile)(alpha, MAX(first, F(first_column)(&a, i)),
                       MIN(end, F(end_column)(&a, i, TILE_ROWS)), left + i / TILE_ROWS * a.columns,
                       right, F(block)(c, i, j, MIN(TILE_ROWS, c.rows - i), columns));
  }
}

static NOINLINE void F(multiply)(T alpha, View a, View b, View c) {
  b = F(flipped)(b);
  if (c.down != 1) {
    SWAP(View, a, b);
    c = F(flipped)(c);
  }
  for (long k = 0; k < a.columns; k += BLOCK_DEPTH)
    for (long i = 0; i < c.rows; i += BLOCK_ROWS) {
      long rows = MIN(BLOCK_ROWS, c.rows - i), depth = MIN(BLOCK_DEPTH, a.columns - k);
      F(multiply_block)(alpha, F(block)(a, i, k, rows, depth), F(block)(b, 0, k, b.rows, depth),
                        F(block)(c, i, 0, rows, c.columns));
    }
}

// One copy of each search serves all callers, which shortens the build.
static NOINLINE bool F(adds_nothing)(const View *a) { return F(vanishes)(*a); }
static NOINLINE bool F(is_delicate)(const View *a, const View *b) { return F(may_spoil)(*a, *b); }

NOINLINE void F(product_primitive)(R alpha, R imaginary, TAKES(a), TAKES(b), TAKES(c)) {
  Matrix a = TAKEN(a), b = TAKEN(b), c = TAKEN(c);
  if (alpha == 0 || c.rows < 1 || c.columns < 1 || F(width)(a) < 1) return;
  View left[2], right[2], sum[2];
  int lefts = F(views_of)(a, left), rights = F(views_of)(b, right), sums = F(views_of)(c, sum);
  if (F(adds_nothing)(left) || F(adds_nothing)(right)) return;
  bool is_delicate = F(is_delicate)(left, right) || F(is_delicate)(right, left);
  ROLLED for (int i = 0; i < lefts; i++)
    ROLLED for (int j = 0; j < rights; j++)
      ROLLED for (int k = 0; k < sums; k++)
        (is_delicate ? F(multiply_by_loops) : F(multiply))(alpha, left[i], right[j], sum[k]);
}
