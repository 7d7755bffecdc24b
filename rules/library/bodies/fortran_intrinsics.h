// Transformational intrinsics. The caller gives `result` its rank and type.

/** Allocates a result whose extents are set, for elements like those of `source`. */
HELPER char *make_result(Descriptor *result, int rank, const Descriptor *source) {
  const Type *type = type_of(source, rank_of(source));
  SUPPORTED(!type || type->no_destruction && type == type_of(result, rank),
            "this intrinsic on polymorphic arrays or on allocatable components");
  EACH(rank, result->dim[k].lower = 1);
  result->h.size = source->h.size;
  return result->h.base = fresh(set_steps(result, rank, source->h.size));
}

INLINE void gradalog_spread(Descriptor *result, const Descriptor *source, int dim, Index copies, PLACE) {
  int rank = rank_of(source);
  SUPPORTED(rank < MAX_RANK, "arrays of rank above 7");
  REQUIRE(dim >= 1 && dim <= rank + 1, "SPREAD has a bad DIM=");
  Index inner = 1, size = source->h.size;
  if (copies < 0) copies = 0;
  EACH(rank + 1, result->dim[k].extent = copies);
  EACH(rank, {
    if (k < dim - 1) inner *= result->dim[k].extent = source->dim[k].extent;
    else result->dim[k + 1].extent = source->dim[k].extent;
  });
  char *to = make_result(result, rank + 1, source);
  for (Index i = 0, count = count_of(source, rank) * copies; i < count; i++)
    copy_bytes(to + i * size, element(source, rank, i / (inner * copies) * inner + i % inner), size);
}

INLINE void gradalog_pack(Descriptor *result, const Descriptor *source, const Descriptor *mask,
                          const Descriptor *vector, PLACE) {
  int rank = rank_of(source), mask_rank = rank_of(mask);
  Index count = count_of(source, rank), size = source->h.size, kept = 0;
  REQUIRE(!mask_rank || count_of(mask, rank) == count, "PACK has a MASK= of another shape");
  for (Index i = 0; i < count; i++) kept += integer_at(mask, mask_rank, i) != 0;
  Index extent = result->dim[0].extent = vector ? vector->dim[0].extent : kept;
  REQUIRE(kept <= extent, "PACK has too short a VECTOR=");
  char *to = make_result(result, 1, source);
  for (Index i = 0, next = 0; i < count; i++)
    if (integer_at(mask, mask_rank, i)) copy_bytes(to + next++ * size, element(source, rank, i), size);
  for (Index i = kept; vector && i < extent; i++) copy_bytes(to + i * size, element(vector, 1, i), size);
}

INLINE void gradalog_unpack(Descriptor *result, const Descriptor *vector, const Descriptor *mask,
                            const Descriptor *field, PLACE) {
  int rank = rank_of(mask), field_rank = rank_of(field);
  Index count = count_of(mask, rank), size = vector->h.size;
  REQUIRE(!field_rank || count_of(field, rank) == count, "UNPACK has a FIELD= of another shape");
  EACH(rank, result->dim[k].extent = mask->dim[k].extent);
  char *to = make_result(result, rank, vector);
  gather(to, size, count, field, field_rank);
  for (Index i = 0, next = 0; i < count; i++) {
    if (!integer_at(mask, rank, i)) continue;
    REQUIRE(next < vector->dim[0].extent, "UNPACK has too short a VECTOR=");
    copy_bytes(to + i * size, element(vector, 1, next++), size);
  }
}

INLINE void gradalog_reshape(Descriptor *result, const Descriptor *source, const Descriptor *shape,
                             const Descriptor *pad, const Descriptor *order, PLACE) {
  int rank = rank_of(result), source_rank = rank_of(source), seen = 0;
  EACH(rank, REQUIRE((result->dim[k].extent = integer_at(shape, 1, k)) >= 0, "RESHAPE has a bad SHAPE="));
  Index count = count_of(result, rank), held = count_of(source, source_rank), size = source->h.size;
  Index padding = pad ? count_of(pad, rank_of(pad)) : 0;
  REQUIRE(count <= held || padding, "RESHAPE has too few elements");
  Descriptor permuted;
  permuted.h = source->h;
  char *to = permuted.h.base = make_result(result, rank, source);
  EACH(rank, {
    Index chosen = order ? integer_at(order, 1, k) - 1 : k;
    REQUIRE(chosen >= 0 && chosen < rank && !(seen >> chosen & 1), "RESHAPE has a bad ORDER=");
    seen |= 1 << chosen;
    Dimension *dim = &permuted.dim[k];
    dim->extent = integer_at(shape, 1, chosen), dim->step = 1;
    for (Index j = 0; j < chosen; j++) dim->step *= integer_at(shape, 1, j);
    dim->step *= size;
  });
  for (Index i = 0; i < count && i < held; i++)
    copy_bytes(element(&permuted, rank, i), element(source, source_rank, i), size);
  for (Index i = held; pad && i < count; i++)
    copy_bytes(element(&permuted, rank, i), element(pad, pad->h.rank, (i - held) % padding), size);
}

INLINE void gradalog_transfer_size(Descriptor *result, const Descriptor *source, const Descriptor *mold,
                                   PLACE, Index extent) {
  int rank = rank_of(result);
  Index count = count_of(source, rank_of(source)), held = count * source->h.size;
  SUPPORTED(source->h.code != STRUCT && mold->h.code != STRUCT, "TRANSFER of derived types");
  EACH(rank, set_bounds(&result->dim[k], 1, extent));
  Index bytes = set_steps(result, rank, result->h.size = mold->h.size);
  result->h.base = fresh(bytes > held ? bytes : held);
  gather(result->h.base, source->h.size, count, source, rank_of(source));
}

INLINE void gradalog_transfer(Descriptor *result, const Descriptor *source, const Descriptor *mold, PLACE) {
  Index held = count_of(source, rank_of(source)) * source->h.size, size = mold->h.size;
  gradalog_transfer_size(result, source, mold, file, line, size ? (held + size - 1) / size : 0);
}

// Reductions, and shifts along a dimension that is known only at run time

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

enum { SUM, PRODUCT, MAXVAL, MINVAL, NORM2 };

HELPER double real_at(const char *at, Index size) {
  return size == 4 ? *(const float *)at : *(const double *)at;
}

// A power of two keeps the squares in range, and has no derivative.
HELPER double norm(const Descriptor *d, int rank, Index size, Index first, Lines lines) {
  double largest = 0, sum = 0;
  for (Index j = 0; j < lines.length; j++) {
    double magnitude = __builtin_fabs(real_at(record_at(d, rank, first + j * lines.step, 0), size));
    if (magnitude > largest) largest = magnitude;
  }
  double scale = largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1;
  for (Index j = 0; j < lines.length; j++) {
    double scaled = scale * real_at(record_at(d, rank, first + j * lines.step, 0), size);
    sum += scaled * scaled;
  }
  return __builtin_sqrt(sum) / scale;
}

HELPER bool is_chosen(const Descriptor *mask, Index i) {
  return !mask || integer_at(mask, rank_of(mask), i);
}

/** As in the runtime, it works in double precision, a sum is compensated, and an extreme passes
    over NaN. `offset` chooses a part of complex elements. */
HELPER double reduce(int how, const Descriptor *d, int rank, const Descriptor *mask, Index size,
                     Index offset, Index first, Lines lines) {
  if (how == NORM2) return norm(d, rank, size, first, lines);
  double huge = size == 4 ? __FLT_MAX__ : __DBL_MAX__, error = 0;
  double total = how == SUM ? 0 : how == PRODUCT ? 1 : how == MAXVAL ? -huge : huge;
  bool empty = 1;
  for (Index j = 0; j < lines.length; j++) {
    Index i = first + j * lines.step;
    if (!is_chosen(mask, i)) continue;
    double x = real_at(record_at(d, rank, i, 0) + offset, size);
    if (how == SUM) {
      double term = x - error, sum = total + term;
      error = __builtin_isfinite(sum) ? (sum - total) - term : 0;
      total = sum;
    } else if (how == PRODUCT) {
      total *= x;
    } else if (empty || total != total || (how == MAXVAL ? x > total : x < total)) {
      total = x;
    }
    empty = 0;
  }
  return total;
}

HELPER double _Complex reduce_complex(int how, const Descriptor *d, int rank, const Descriptor *mask,
                                      Index size, Index first, Lines lines) {
  if (how == SUM)
    return __builtin_complex(reduce(SUM, d, rank, mask, size, 0, first, lines),
                             reduce(SUM, d, rank, mask, size, size, first, lines));
  double _Complex total = 1;
  for (Index j = 0; j < lines.length; j++) {
    Index i = first + j * lines.step;
    if (!is_chosen(mask, i)) continue;
    const char *at = record_at(d, rank, i, 0);
    total *= size == 4 ? *(const float _Complex *)at : *(const double _Complex *)at;
  }
  return total;
}

/** Makes one element for each line. Gives false, and does nothing, for elements of another type. */
HELPER bool reduce_lines(int how, Descriptor *result, const Descriptor *source, int dim,
                         const Descriptor *mask) {
  int rank = rank_of(result) + 1, code = result->h.code;
  bool pairs = how <= PRODUCT && (code == FLOAT_COMPLEX || code == DOUBLE_COMPLEX);
  if (code != FLOAT && code != DOUBLE && !pairs) return 0;
  Lines lines = lines_along(source, rank, dim);
  EACH(rank - 1, {
    Index before = source->dim[k].extent, after = source->dim[k + 1].extent;
    result->dim[k].extent = k < dim - 1 ? before : after;
  });
  char *to = make_result(result, rank - 1, source);
  for (Index i = 0, count = count_of(result, rank - 1); i < count; i++) {
    Index first = i / lines.step * lines.step * lines.length + i % lines.step;
    if (code == FLOAT) ((float *)to)[i] = reduce(how, source, rank, mask, 4, 0, first, lines);
    else if (code == DOUBLE) ((double *)to)[i] = reduce(how, source, rank, mask, 8, 0, first, lines);
    else if (code == FLOAT_COMPLEX)
      ((float _Complex *)to)[i] = reduce_complex(how, source, rank, mask, 4, first, lines);
    else ((double _Complex *)to)[i] = reduce_complex(how, source, rank, mask, 8, first, lines);
  }
  return 1;
}

#define WHOLE(name, how, type, size, mask, ...)                                                   \
  INLINE type gradalog_##name##size(const Descriptor *d, PLACE, int dim, ##__VA_ARGS__) {         \
    return reduce(how, d, rank_of(d), mask, size, 0, 0, (Lines){count_of(d, rank_of(d)), 1});     \
  }
#define REDUCTION(name, how, real_function)                                                       \
  WHOLE(name, how, float, 4, mask, const Descriptor *mask)                                        \
  WHOLE(name, how, double, 8, mask, const Descriptor *mask)                                       \
  void real_function(Descriptor *, const Descriptor *, int, PLACE, const Descriptor *);           \
  INLINE void gradalog_##name##_dim(Descriptor *result, const Descriptor *source, int dim, PLACE, \
                                    const Descriptor *mask) {                                     \
    if (!reduce_lines(how, result, source, dim, mask))                                            \
      real_function(result, source, dim, file, line, mask);                                       \
  }
REDUCTION(sum, SUM, _FortranASumDim)
REDUCTION(product, PRODUCT, _FortranAProductDim)
REDUCTION(maxval, MAXVAL, _FortranAMaxvalDim)
REDUCTION(minval, MINVAL, _FortranAMinvalDim)

WHOLE(norm2_, NORM2, float, 4, 0)
WHOLE(norm2_, NORM2, double, 8, 0)
INLINE void gradalog_norm2_dim(Descriptor *result, const Descriptor *source, int dim, PLACE) {
  SUPPORTED(reduce_lines(NORM2, result, source, dim, 0), "NORM2 of this kind");
}

HELPER void shift(Descriptor *result, const Descriptor *source, const Descriptor *amounts,
                  bool circular, const Descriptor *boundary, int dim) {
  int rank = rank_of(result);
  Lines lines = lines_along(source, rank, dim);
  EACH(rank, result->dim[k].extent = source->dim[k].extent);
  char *to = make_result(result, rank, source);
  Index size = source->h.size, count = count_of(source, rank);
  if (!circular && !boundary) {
    SUPPORTED(!is_text(result->h.code) || result->h.code == CHAR, "the padding of wide characters");
    __builtin_memset(to, result->h.code == CHAR ? ' ' : 0, count * size);
  }
  for (Index i = 0; i < count; i++) {
    Index place = i / lines.step % lines.length;
    Index line = i / (lines.step * lines.length) * lines.step + i % lines.step;
    Index from = place + integer_at(amounts, rank_of(amounts), line);
    if (circular) from = (from % lines.length + lines.length) % lines.length;
    if (from >= 0 && from < lines.length)
      copy_bytes(to + i * size, element(source, rank, i + (from - place) * lines.step), size);
    else if (boundary)
      copy_bytes(to + i * size, element(boundary, rank_of(boundary), line), size);
  }
}

INLINE void gradalog_cshift(Descriptor *result, const Descriptor *source, const Descriptor *amounts,
                            int dim, PLACE) {
  shift(result, source, amounts, 1, 0, dim);
}

INLINE void gradalog_eoshift(Descriptor *result, const Descriptor *source, const Descriptor *amounts,
                             const Descriptor *boundary, int dim, PLACE) {
  shift(result, source, amounts, 0, boundary, dim);
}
