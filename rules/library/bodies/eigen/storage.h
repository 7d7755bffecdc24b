// Where Eigen's Matrix keeps its numbers: in an array or behind a pointer. The sizes that its type
// leaves open come next.

typedef struct { long rows, columns; void *data; bool is_in_rows; } Stored;

static INLINE long rounded_up(long size, long unit) { return (size + unit - 1) & -unit; }
static INLINE bool has_array(Shape s) { return s.most_rows >= 0 && s.most_columns >= 0; }
static INLINE long open_sizes(Shape s) { return (s.rows < 0) + (s.columns < 0); }

// `scalar` is the size of an element.
static INLINE long head_size(Shape s, long scalar) {
  long size = has_array(s) ? s.most_rows * s.most_columns * scalar : sizeof(void *);
  return open_sizes(s) ? rounded_up(size, sizeof(long)) : size;
}

static INLINE Stored stored(Shape s, long scalar, void *matrix) {
  long *sizes = (long *)((char *)matrix + head_size(s, scalar));
  return (Stored){s.rows < 0 ? sizes[0] : s.rows, s.columns < 0 ? sizes[s.rows < 0] : s.columns,
                  has_array(s) ? matrix : *(void **)matrix, s.options & IN_ROWS};
}

// An array is aligned for the widest vector that divides it. `most` is the alignment of its owner.
static INLINE long alignment_of(Shape s, long scalar, long most) {
  if (!has_array(s)) return sizeof(void *);
  long size = s.most_rows * s.most_columns * scalar, widest = MIN(size & -size, most);
  return widest >= 16 && !(s.options & UNALIGNED) ? widest : open_sizes(s) ? sizeof(long) : scalar;
}

// Of the member that follows one at `offset`.
static INLINE long next_offset(long offset, Shape s, Shape next, long scalar, long most) {
  long size = head_size(s, scalar) + open_sizes(s) * sizeof(long);
  return rounded_up(offset + rounded_up(size, alignment_of(s, scalar, most)),
                    alignment_of(next, scalar, most));
}

static INLINE Shape square_shape(Shape s, long size, long most) {
  return (Shape){size, size, s.options, most, most};
}

static INLINE Shape diagonal_shape(Shape s) {
  long least = MIN(s.most_rows, s.most_columns);
  return (Shape){s.rows == 1 || s.columns == 1 ? 1 : MIN(s.rows, s.columns), 1, s.options & ~IN_ROWS,
                 least < 0 ? MAX(s.most_rows, s.most_columns) : least, 1};
}

// The numbers of a vector that has about as many as the square matrix has rows.
static INLINE void *vector_data(Shape s, void *vector) {
  return s.most_rows >= 0 ? vector : *(void **)vector;
}
