// Blocks of a matrix, with its form applied. Only the primitives themselves use these.

// Element (i, j) is at `data + i * down + j * across`, if its diagonal j - i is between `low` and
// `high`. Diagonal `ones` holds ones, and all else is zero.
typedef struct {
  T *data;
  long rows, columns, down, across, low, high, ones;
  bool is_conjugated, is_strong;
} F(view_type);

#define View F(view_type)
#define FAR (1L << 60)

static INLINE View F(flipped)(View a) {
  SWAP(long, a.rows, a.columns);
  SWAP(long, a.down, a.across);
  SWAP(long, a.low, a.high);
  return a.low = -a.low, a.high = -a.high, a.ones = -a.ones, a;
}

static View F(dense_view)(T *data, long rows, long columns) {
  return (View){data, rows, columns, 1, rows, -FAR, FAR, FAR};
}

// Of a general matrix, with no regard for conjugation.
static INLINE View F(plain_view)(Matrix a) {
  View view = F(dense_view)(F(stored)(a, 0, 0), a.rows, a.columns);
  view.across = a.distance;
  return a.form & TRANSPOSED ? F(flipped)(view) : view;
}

// A matrix is the sum of this many views: two if it is symmetric, and else one.
static int F(views_of)(Matrix a, View views[2]) {
  View view = F(dense_view)(F(stored)(a, 0, 0), a.rows, a.columns);
  view.across = a.distance, view.ones = a.form & UNIT ? 0 : FAR;
  view.is_conjugated = IS_COMPLEX && a.form & CONJUGATED, view.is_strong = a.form & STRONG;
  long gap = (a.form & (UNIT | STRICT)) != 0;
  if (a.form & LOWER) view.high = -gap;
  if (a.form & UPPER) view.low = gap;
  views[0] = a.form & TRANSPOSED ? F(flipped)(view) : view;
  if (!(a.form & SYMMETRIC)) return 1;
  if (a.form & LOWER) view.high = -1;
  else view.low = 1;
  views[1] = a.form & TRANSPOSED ? view : F(flipped)(view);
  return 2;
}

static View F(block)(View a, long i, long j, long rows, long columns) {
  a.data += i * a.down + j * a.across, a.rows = rows, a.columns = columns;
  return a.low += i - j, a.high += i - j, a.ones += i - j, a;
}

static INLINE T *F(place)(View a, long i, long j) { return a.data + i * a.down + j * a.across; }
static INLINE bool F(is_stored)(View a, long i, long j) {
  return a.low <= j - i && j - i <= a.high;
}
static bool F(is_full)(View a) { return a.low <= 1 - a.rows && a.columns - 1 <= a.high; }

static bool F(is_void)(View a) {
  bool has_ones = -a.rows < a.ones && a.ones < a.columns;
  return !has_ones && (a.low >= a.columns || a.high <= -a.rows);
}

static INLINE T F(element)(View a, long i, long j) {
  if (!F(is_stored)(a, i, j)) return j - i == a.ones;
  return a.is_conjugated ? F(conjugate)(*F(place)(a, i, j)) : *F(place)(a, i, j);
}

// The same elements, all of them written out in `room`.
static View F(written_out)(View a, T *room) {
  FOR_STORED(a, i, j) room[i + j * a.rows] = F(element)(a, i, j);
  return F(dense_view)(room, a.rows, a.columns);
}

// Whether a stored number is zero, or else whether one is infinite or NaN.
static INLINE bool F(has_special)(View a, bool zero) {
  if (a.rows == 1 || (a.columns > 1 && a.down != 1)) a = F(flipped)(a);
  long found = 0;
  for (long j = 0; j < a.columns && !found; j++)
    for (long i = MAX(j - a.high, 0), end = MIN(j - a.low + 1, a.rows); i < end; i++)
      found |= zero ? *F(place)(a, i, j) == 0 : !F(is_finite)(*F(place)(a, i, j));
  return found;
}

// Whether the view is a derivative that is zero throughout, and so adds nothing to any product.
static bool F(vanishes)(View a) {
  if (!a.is_strong || (-a.rows < a.ones && a.ones < a.columns)) return 0;
  if (a.rows == 1 || (a.columns > 1 && a.down != 1)) a = F(flipped)(a);
  long found = 0;
  for (long j = 0; j < a.columns && !found; j++)
    for (long i = MAX(j - a.high, 0), end = MIN(j - a.low + 1, a.rows); i < end; i++)
      found |= *F(place)(a, i, j) != 0;
  return !found;
}

// Whether a zero of `a` that must stay one may meet an infinity or a NaN of `b`. The smaller of the
// two is searched first.
static bool F(may_spoil)(View a, View b) {
  if (!F(is_full)(a)) return F(has_special)(b, 0);
  if (!a.is_strong) return 0;
  if (a.rows * a.columns < b.rows * b.columns) return F(has_special)(a, 1) && F(has_special)(b, 0);
  return F(has_special)(b, 0) && F(has_special)(a, 1);
}

// C += alpha A B without the terms whose zero is structural or strong.
static void F(multiply_by_loops)(T alpha, View a, View b, View c) {
  for (long j = 0; j < c.columns; j++)
    for (long k = 0; k < a.columns; k++) {
      T right = F(element)(b, k, j);
      if (right == 0 && (b.is_strong || !F(is_stored)(b, k, j))) continue;
      for (long i = 0; i < c.rows; i++) {
        T left = F(element)(a, i, k);
        if (left == 0 && (a.is_strong || !F(is_stored)(a, i, k))) continue;
        if (F(is_stored)(c, i, j)) *F(place)(c, i, j) += alpha * (left * right);
      }
    }
}
