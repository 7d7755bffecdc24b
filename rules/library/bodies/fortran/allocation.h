// ALLOCATE, DEALLOCATE, MOVE_ALLOC and pointer assignment.

enum { NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, NO_MEMORY = 19, TO_ITSELF = 109, NOT_WHOLE = 110 };

HELPER void set_message(const Descriptor *message, const char *text, Index length) {
  fill_blanks(message->h.base, message->h.size, CHAR);
  copy_bytes(message->h.base, text, length < message->h.size ? length : message->h.size);
}

#define STATUS bool has_status, const Descriptor *message
#define PASS has_status, message
/** `text` is what the runtime gives for ERRMSG=. */
#define FAIL_IF(condition, status, problem, text)                  \
  do {                                                             \
    if (condition) {                                               \
      REQUIRE(has_status, problem);                                \
      if (message) set_message(message, text, sizeof text - 1);    \
      return status;                                               \
    }                                                              \
  } while (0)

// Types and bounds, before the allocation

/** Each way to give an unallocated object its type has three entry points. */
#define ESTABLISH(name, parameters, size, code, type)                                   \
  HELPER void establish_##name(int attribute, ARRAY(d), UNWRAP parameters, int rank) {  \
    bool has_room = d_is->rank == ANY ? code == STRUCT : d_is->polymorphic || code == STRUCT; \
    describe(d, 0, size, rank, code, attribute);                                        \
    if (has_room) d->h.extra = HAS_TYPE, put_type(d, rank, type);                       \
  }
#define UNWRAP(...) __VA_ARGS__
#define WAYS(name, parameters, arguments, size, code, type)                             \
  ESTABLISH(name, parameters, size, code, type)                                         \
  BODY(void, init_##name, ARRAY(d), UNWRAP parameters, int rank) {                      \
    establish_##name(ALLOCATABLE, OF(d), UNWRAP arguments, rank);                       \
  }                                                                                     \
  BODY(void, set_##name, ARRAY(d), UNWRAP parameters, int rank) {                       \
    if (!d->h.base) init_##name(OF(d), UNWRAP arguments, rank);                         \
  }                                                                                     \
  BODY(void, nullify_##name, ARRAY(d), UNWRAP parameters, int rank) {                   \
    establish_##name(POINTER, OF(d), UNWRAP arguments, rank);                           \
  }
WAYS(intrinsic, (int category, int kind), (category, kind), size_for(category, kind), code_for(category, kind), 0)
WAYS(text, (Index length, int kind), (length, kind), length > 0 ? length * kind : 0, code_for(CHARACTER, kind), 0)
WAYS(derived, (const Type *type, const Declared *type_is), (OF(type)), type_is->size, STRUCT, type)

BODY(void, set_pointer_bounds, Descriptor *d, int k, Index lower, Index upper) {
  set_range(&d->dim[k], lower, upper);
}

BODY(void, set_bounds, Descriptor *d, int k, Index lower, Index upper) {
  if (!d->h.base) set_range(&d->dim[k], lower, upper);
}

BODY(void, apply_pointer_mold, ARRAY(d), ARRAY(mold), int rank) {
  int mold_rank = rank_of(OF(mold));
  if (d_is->polymorphic || d_is->category == CHARACTER) d->h.size = size_of(OF(mold));
  set_type(OF(d), rank, code_of(OF(mold)), type_of(OF(mold), mold_rank));
  copy_bounds(d, mold, mold_rank < rank ? mold_rank : rank);
}

BODY(void, apply_mold, ARRAY(d), ARRAY(mold), int rank) {
  if (!d->h.base) apply_pointer_mold(OF(d), OF(mold), rank);
}

// The word after the target of an allocated pointer holds the complement of its address. It is no
// part of the data, so the rules are not shown it.
HELPER Index padded(Index bytes) { return (bytes + 7) & -8; }

DESCRIBED(void, put_footer, char *block, Index bytes) { *(size_t *)(block + padded(bytes)) = ~(size_t)block; }
DESCRIBED(bool, has_footer, char *block, Index bytes) {
  return *(size_t *)(block + padded(bytes)) == ~(size_t)block;
}

/** Leaves the elements undefined. */
HELPER int make_room(bool pointer, Descriptor *d, int rank, ELEMENTS, STATUS) {
  FAIL_IF(!pointer && d->h.base, ALREADY_ALLOCATED, "an allocated variable is allocated again",
          "Base address is not null");
  SUPPORTED(d->h.extra <= HAS_TYPE, "memory on devices");
  Index bytes = set_steps(d, rank, d->h.size = size < 0 ? 0 : size);
  char *block = try_allocating(pointer ? padded(bytes) + 8 : bytes, SAME);
  FAIL_IF(!block, NO_MEMORY, "out of memory", "Memory allocation failed");
  if (pointer) put_footer(block, bytes);
  d->h.base = block;
  return 0;
}

HELPER int allocate_as(bool pointer, ARRAY(d), STATUS) {
  int rank = rank_of(OF(d));
  TAKE_TYPE(d, rank);
  int status = make_room(pointer, d, rank, SAME, PASS);
  if (!status) for_each(method_initialise(is), d->h.base, 0, count_of(d, rank), SAME);
  return status;
}

HELPER int allocate_from(bool pointer, ARRAY(d), ARRAY(source), STATUS) {
  int source_rank = rank_of(OF(source)), rank = source_rank ? source_rank : rank_of(OF(d));
  TAKE_TYPE(source, source_rank);
  if (!d_is->polymorphic) is = d_is, type = d_is->type;
  if (!d_is->polymorphic || is_text(code)) size = size_of(OF(d));
  int status = make_room(pointer, d, rank, SAME, PASS);
  if (status) return status;
  Index count = count_of(d, rank);
  REQUIRE(!source_rank || count == count_of(source, rank), "SOURCE= has another shape");
  gather(method_clone(is), d->h.base, count, SAME, OF(source), source_rank);
  return 0;
}

HELPER int deallocate_as(bool pointer, ARRAY(d), STATUS) {
  FAIL_IF(!d->h.base, NOT_ALLOCATED, "an unallocated variable is deallocated", "Base address is null");
  int rank = rank_of(OF(d));
  FAIL_IF(pointer && !has_footer(d->h.base, count_of(d, rank) * size_of(OF(d))), NOT_WHOLE,
          "a pointer is deallocated that is not the whole of an allocation",
          "DEALLOCATE of a pointer that is not the whole content of a pointer ALLOCATE");
  finalise_all(OF(d), rank);
  free_all(OF(d), rank);
  return 0;
}

HELPER int deallocate_class(bool pointer, ARRAY(d), const Type *declared, STATUS) {
  int status = deallocate_as(pointer, OF(d), PASS);
  if (!status) set_type(OF(d), rank_of(OF(d)), declared ? STRUCT : OTHER, declared);
  return status;
}

BODY(int, allocate, ARRAY(d), void *stream, STATUS) { return allocate_as(0, OF(d), PASS); }
BODY(int, allocate_pointer, ARRAY(d), STATUS) { return allocate_as(1, OF(d), PASS); }
BODY(int, allocate_source, ARRAY(d), ARRAY(source), STATUS) { return allocate_from(0, OF(d), OF(source), PASS); }
BODY(int, allocate_pointer_source, ARRAY(d), ARRAY(source), STATUS) {
  return allocate_from(1, OF(d), OF(source), PASS);
}
BODY(int, deallocate, ARRAY(d), STATUS) { return deallocate_as(0, OF(d), PASS); }
BODY(int, deallocate_pointer, ARRAY(d), STATUS) { return deallocate_as(1, OF(d), PASS); }
BODY(int, deallocate_polymorphic, ARRAY(d), const Type *declared, STATUS) {
  return deallocate_class(0, OF(d), declared, PASS);
}
BODY(int, deallocate_polymorphic_pointer, ARRAY(d), const Type *declared, STATUS) {
  return deallocate_class(1, OF(d), declared, PASS);
}
BODY(void, deallocate_only, ARRAY(d)) { free_all(OF(d), rank_of(OF(d))); }

BODY(int, move_alloc, ARRAY(to), ARRAY(from), const Type *declared, STATUS) {
  FAIL_IF(from->h.base && from->h.base == to->h.base, TO_ITSELF, "MOVE_ALLOC of a variable to itself",
          "MOVE_ALLOC passed the same address as to and from");
  int rank = rank_of(OF(from));
  if (to->h.base) finalise_all(OF(to), rank), free_all(OF(to), rank);
  if (!from->h.base) return 0;
  copy_descriptor(OF(to), OF(from), rank);
  from->h.base = 0;
  if (declared) set_type(OF(from), rank, STRUCT, declared);
  return 0;
}

// Pointer assignment

BODY(void, associate_scalar, Descriptor *d, char *target) { d->h.base = target; }

BODY(void, associate, ARRAY(d), ARRAY(target)) {
  int rank = rank_of(OF(target));
  const Type *type = d_is->polymorphic ? type_of(OF(target), rank) : d_is->type;
  Index size = d_is->polymorphic || d_is->category == CHARACTER ? size_of(OF(target)) : size_of(OF(d));
  bool has_room = d_is->rank == ANY ? has_room_for_type(OF(target)) : d_is->polymorphic || type;
  describe(d, target->h.base, size, rank, code_of(OF(target)), POINTER); // it may have been undefined
  copy_dimensions(d, target, rank);
  if (has_room) d->h.extra = HAS_TYPE, put_type(d, rank, type);
}

BODY(void, associate_with_bounds, ARRAY(d), ARRAY(target), ARRAY(lower)) {
  associate(OF(d), OF(target));
  EACH(rank_of(OF(target)), d->dim[k].lower = d->dim[k].extent ? integer_at(OF(lower), 1, k) : 1);
}

HELPER void remap_as(bool keeps_type, ARRAY(d), ARRAY(target), ARRAY(bounds)) {
  int target_rank = rank_of(OF(target)), rank = d_is->rank == ANY ? bounds->dim[1].extent : d_is->rank;
  TAKE_TYPE(target, target_rank);
  Index step = target_rank ? target->dim[0].step : size, held = count_of(target, target_rank);
  d->h.base = target->h.base;
  if (!keeps_type) d->h.size = size, set_type(OF(d), rank, code, type);
  EACH(rank, set_range(&d->dim[k], integer_at(OF(bounds), 2, 2 * k), integer_at(OF(bounds), 2, 2 * k + 1)));
  set_steps(d, rank, step);
  REQUIRE(count_of(d, rank) <= held, "a pointer is given more elements than its target has");
}

BODY(void, remap, ARRAY(d), ARRAY(target), ARRAY(bounds)) { remap_as(0, OF(d), OF(target), OF(bounds)); }
BODY(void, remap_declared, ARRAY(d), ARRAY(target), ARRAY(bounds)) {
  remap_as(1, OF(d), OF(target), OF(bounds));
}

enum { KEEPS_BOUNDS, FROM_ONE, FROM_ZERO };

// For an argument of assumed rank.
BODY(void, redescribe, Descriptor *to, ARRAY(from), const Type *type, const Declared *type_is,
     unsigned char attribute, int bounds) {
  int rank = rank_of(OF(from));
  duplicate(to, OF(from));
  if (type) to->h.code = STRUCT, to->h.size = type_is->size, to->h.extra = HAS_TYPE, put_type(to, rank, type);
  to->h.attribute = attribute;
  if (bounds != KEEPS_BOUNDS) EACH(rank, to->dim[k].lower = bounds == FROM_ONE);
}

// Inquiries

BODY(bool, contiguous, ARRAY(d)) { return is_contiguous(OF(d), rank_of(OF(d))); }
BODY(bool, is_associated, const Descriptor *d) { return d->h.base; }

BODY(bool, is_associated_with, ARRAY(d), ARRAY(target)) {
  if (!target) return d->h.base;
  int rank = rank_of(OF(d));
  if (!d->h.base || d->h.base != target->h.base || rank != rank_of(OF(target))) return 0;
  bool same = size_of(OF(d)) == size_of(OF(target)) && (size_of(OF(d)) || code_of(OF(d)) == STRUCT);
  EACH(rank, {
    Index extent = d->dim[k].extent;
    same &= extent > 0 & extent == target->dim[k].extent;
    same &= extent == 1 | d->dim[k].step == target->dim[k].step;
  });
  return same;
}

// For C's side of a descriptor.
BODY(char *, address, const Descriptor *d, const Index *subscripts) {
  char *at = d->h.base;
  SUPPORTED(d->h.rank <= MAX_RANK, "arrays of rank above 7");
  EACH(d->h.rank, at += (subscripts[k] - d->dim[k].lower) * d->dim[k].step);
  return at;
}
