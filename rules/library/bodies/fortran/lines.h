// The results of intrinsics, and the lines along which they work.

/** Allocates a result whose extents are set. The caller has given it its rank. */
HELPER char *make_result(ARRAY(result), int rank, int code, Index size, const Type *type) {
  EACH(rank, result->dim[k].lower = 1);
  result->h.size = size;
  set_type(OF(result), rank, code, type);
  return result->h.base = fresh(set_steps(result, rank, size));
}

/** The lines of an array along one dimension: the elements of each, and their distance as indices. */
typedef struct { Index length, step; } Lines;

HELPER Lines lines_along(const Descriptor *source, int rank, int dim) {
  REQUIRE(dim >= 1 && dim <= rank, "an intrinsic has a bad DIM=");
  Lines lines = {0, 1};
  EACH(rank, {
    if (k < dim - 1) lines.step *= source->dim[k].extent;
    if (k == dim - 1) lines.length = source->dim[k].extent;
  });
  return lines;
}

HELPER Index start_of(Lines lines, Index line) {
  return line / lines.step * lines.step * lines.length + line % lines.step;
}

/** Gives the result one element for each line of a source of this rank. */
HELPER char *make_reduced(ARRAY(result), ARRAY(source), int rank, int dim) {
  EACH(rank - 1, {
    Index before = source->dim[k].extent, after = source->dim[k + 1].extent;
    result->dim[k].extent = k < dim - 1 ? before : after;
  });
  return make_result(OF(result), rank - 1, code_of(OF(source)), size_of(OF(source)), type_of(OF(source), rank));
}

HELPER bool is_chosen(ARRAY(mask), Index i) { return !mask || integer_at(OF(mask), rank_of(OF(mask)), i); }
