// Transformational intrinsics. Their results own their elements' components.

#define RESULT(rank) make_result(OF(result), rank, code, size, type)
#define PUT(to, from) copy_element(method_clone(is), to, from, SAME)

BODY(void, spread, ARRAY(result), ARRAY(source), int dim, Index copies) {
  int rank = rank_of(OF(source));
  TAKE_TYPE(source, rank);
  SUPPORTED(rank < MAX_RANK, "arrays of rank above 7");
  REQUIRE(dim >= 1 && dim <= rank + 1, "SPREAD has a bad DIM=");
  Index inner = 1;
  if (copies < 0) copies = 0;
  EACH(rank + 1, result->dim[k].extent = copies);
  EACH(rank, {
    if (k < dim - 1) inner *= result->dim[k].extent = source->dim[k].extent;
    else result->dim[k + 1].extent = source->dim[k].extent;
  });
  char *to = RESULT(rank + 1);
  for (Index i = 0, count = count_of(source, rank) * copies; i < count; i++)
    PUT(to + i * size, element(OF(source), rank, i / (inner * copies) * inner + i % inner));
}

BODY(void, pack, ARRAY(result), ARRAY(source), ARRAY(mask), ARRAY(vector)) {
  int rank = rank_of(OF(source));
  TAKE_TYPE(source, rank);
  Index count = count_of(source, rank), kept = 0;
  REQUIRE(!rank_of(OF(mask)) || count_of(mask, rank) == count, "PACK has a MASK= of another shape");
  for (Index i = 0; i < count; i++) kept += is_chosen(OF(mask), i);
  Index extent = result->dim[0].extent = vector ? vector->dim[0].extent : kept;
  REQUIRE(kept <= extent, "PACK has too short a VECTOR=");
  char *to = RESULT(1);
  for (Index i = 0, next = 0; i < count; i++)
    if (is_chosen(OF(mask), i)) PUT(to + next++ * size, element(OF(source), rank, i));
  for (Index i = kept; vector && i < extent; i++) PUT(to + i * size, element(OF(vector), 1, i));
}

BODY(void, unpack, ARRAY(result), ARRAY(vector), ARRAY(mask), ARRAY(field)) {
  int rank = rank_of(OF(mask)), field_rank = rank_of(OF(field));
  TAKE_TYPE(vector, 1);
  Index count = count_of(mask, rank);
  REQUIRE(!field_rank || count_of(field, rank) == count, "UNPACK has a FIELD= of another shape");
  EACH(rank, result->dim[k].extent = mask->dim[k].extent);
  char *to = RESULT(rank);
  for (Index i = 0, next = 0; i < count; i++) {
    bool takes = is_chosen(OF(mask), i);
    REQUIRE(!takes || next < vector->dim[0].extent, "UNPACK has too short a VECTOR=");
    if (takes) PUT(to + i * size, element(OF(vector), 1, next++));
    else PUT(to + i * size, element(OF(field), field_rank, i));
  }
}

BODY(void, reshape, ARRAY(result), ARRAY(source), ARRAY(shape), ARRAY(pad), ARRAY(order)) {
  int rank = rank_of(OF(result)), source_rank = rank_of(OF(source)), seen = 0;
  TAKE_TYPE(source, source_rank);
  EACH(rank, REQUIRE((result->dim[k].extent = integer_at(OF(shape), 1, k)) >= 0, "RESHAPE has a bad SHAPE="));
  Index count = count_of(result, rank), held = count_of(source, source_rank);
  Index padding = pad ? count_of(pad, rank_of(OF(pad))) : 0, extents[MAX_RANK], steps[MAX_RANK];
  REQUIRE(count <= held || padding, "RESHAPE has too few elements");
  char *to = RESULT(rank);
  EACH(rank, {
    Index chosen = order ? integer_at(OF(order), 1, k) - 1 : k;
    REQUIRE(chosen >= 0 && chosen < rank && !(seen >> chosen & 1), "RESHAPE has a bad ORDER=");
    seen |= 1 << chosen;
    extents[k] = integer_at(OF(shape), 1, chosen), steps[k] = 1;
    for (Index j = 0; j < chosen; j++) steps[k] *= integer_at(OF(shape), 1, j);
  });
  for (Index i = 0; i < count; i++) {
    Index place = order ? 0 : i, left = i;
    if (order) EACH(rank, place += left % extents[k] * steps[k], left /= extents[k]);
    if (!pad || i < held) PUT(to + place * size, element(OF(source), source_rank, i));
    else PUT(to + place * size, element(OF(pad), rank_of(OF(pad)), (i - held) % padding));
  }
}

BODY(void, transpose, ARRAY(result), ARRAY(matrix)) {
  TAKE_TYPE(matrix, 2);
  Index rows = result->dim[1].extent = matrix->dim[0].extent;
  Index columns = result->dim[0].extent = matrix->dim[1].extent;
  char *to = RESULT(2);
  for (Index i = 0; i < rows; i++)
    for (Index j = 0; j < columns; j++)
      PUT(to + (i * columns + j) * size, element(OF(matrix), 2, j * rows + i));
}

BODY(void, transfer_size, ARRAY(result), ARRAY(source), ARRAY(mold), PLACE, Index extent) {
  int rank = rank_of(OF(result)), source_rank = rank_of(OF(source));
  TAKE_TYPE(source, source_rank);
  Index count = count_of(source, source_rank);
  EACH(rank, set_range(&result->dim[k], 1, extent));
  Index bytes = set_steps(result, rank, result->h.size = size_of(OF(mold)));
  set_type(OF(result), rank, code_of(OF(mold)), type_of(OF(mold), rank_of(OF(mold))));
  result->h.base = fresh(bytes > count * size ? bytes : count * size);
  gather(0, result->h.base, count, SAME, OF(source), source_rank);
}

BODY(void, transfer, ARRAY(result), ARRAY(source), ARRAY(mold)) {
  Index held = count_of(source, rank_of(OF(source))) * size_of(OF(source)), size = size_of(OF(mold));
  transfer_size(OF(result), OF(source), OF(mold), 0, 0, size ? (held + size - 1) / size : 0);
}

/** Each line moves by its element of `amounts`, or all by `amount`. */
HELPER void shift(ARRAY(result), ARRAY(source), ARRAY(amounts), Index amount, bool circular,
                  ARRAY(boundary), int dim) {
  int rank = rank_of(OF(result));
  TAKE_TYPE(source, rank);
  Lines lines = lines_along(source, rank, dim);
  EACH(rank, result->dim[k].extent = source->dim[k].extent);
  char *to = RESULT(rank);
  Index count = count_of(source, rank);
  if (!circular && !boundary) is_text(code) ? fill_blanks(to, count * size, code) : __builtin_memset(to, 0, count * size);
  for (Index i = 0; i < count; i++) {
    Index place = i / lines.step % lines.length;
    Index line = i / (lines.step * lines.length) * lines.step + i % lines.step;
    Index from = place + (amounts ? integer_at(OF(amounts), rank_of(OF(amounts)), line) : amount);
    if (circular) from = (from % lines.length + lines.length) % lines.length;
    if (from >= 0 && from < lines.length)
      PUT(to + i * size, element(OF(source), rank, i + (from - place) * lines.step));
    else if (boundary)
      PUT(to + i * size, element(OF(boundary), rank_of(OF(boundary)), line));
  }
}

#define ABSENT 0, 0
BODY(void, cshift, ARRAY(result), ARRAY(source), ARRAY(amounts), int dim) {
  shift(OF(result), OF(source), OF(amounts), 0, 1, ABSENT, dim);
}
BODY(void, cshift_vector, ARRAY(result), ARRAY(source), Index amount) {
  shift(OF(result), OF(source), ABSENT, amount, 1, ABSENT, 1);
}
BODY(void, eoshift, ARRAY(result), ARRAY(source), ARRAY(amounts), ARRAY(boundary), int dim) {
  shift(OF(result), OF(source), OF(amounts), 0, 0, OF(boundary), dim);
}
BODY(void, eoshift_vector, ARRAY(result), ARRAY(source), Index amount, ARRAY(boundary)) {
  shift(OF(result), OF(source), ABSENT, amount, 0, OF(boundary), 1);
}

// REDUCE, of a derived type. Its operation is pure, and gives its result through the first argument.

typedef void Operation(char *result, char *left, char *right);

HELPER void fold(char *total, ARRAY(d), Operation *operation, ARRAY(mask), char *identity, Index first, Lines lines) {
  int rank = rank_of(OF(d));
  TAKE_TYPE(d, rank);
  SUPPORTED(!method_release(is), "REDUCE of a type with allocatable components");
  char *next = fresh(size);
  bool empty = 1;
  for (Index j = 0, i = first; j < lines.length; j++, i += lines.step) {
    if (!is_chosen(OF(mask), i)) continue;
    if (empty) PUT(total, element(OF(d), rank, i));
    else operation(next, total, element(OF(d), rank, i)), PUT(total, next);
    empty = 0;
  }
  free(next);
  REQUIRE(!empty || identity, "REDUCE has no elements and no IDENTITY=");
  if (empty) PUT(total, identity);
}

BODY(void, reduce_records, char *total, ARRAY(d), Operation *operation, PLACE, int dim, ARRAY(mask), char *identity) {
  fold(total, OF(d), operation, OF(mask), identity, 0, (Lines){count_of(d, rank_of(OF(d))), 1});
}

BODY(void, reduce_records_dim, ARRAY(result), ARRAY(d), Operation *operation, PLACE, int dim, ARRAY(mask),
     char *identity) {
  int rank = rank_of(OF(d));
  Lines lines = lines_along(d, rank, dim);
  char *to = make_reduced(OF(result), OF(d), rank, dim);
  for (Index i = 0, count = count_of(result, rank - 1); i < count; i++)
    fold(to + i * size_of(OF(d)), OF(d), operation, OF(mask), identity, start_of(lines, i), lines);
}
