// Statements that allocate: assignment, ALLOCATE and its kin, and array constructors.

// Assignment

enum { TEMPORARY = 1, KEEPS_LENGTH = 2 };

// More is usually known of the right side, so rank, size and type are taken from there.
HELPER void assign(Descriptor *to, const Descriptor *from, int how) {
  int from_rank = rank_of(from), rank = from_rank ? from_rank : rank_of(to);
  const Type *type = type_of(from, from_rank);
  bool text = is_text(from->h.code), allocatable = to->h.attribute == ALLOCATABLE;
  Index size = text && (!allocatable || how & KEEPS_LENGTH) ? to->h.size : from->h.size;
  SUPPORTED(text || to->h.size == size, "polymorphic assignment");
  if (type) SUPPORTED(type_of(to, rank) == type, "polymorphic assignment");
  if (type && !(how & TEMPORARY)) {
    finalise(type);
    SUPPORTED(type->no_defined_assignment, "type-bound defined assignment of components");
  }

  bool moves = allocatable && !to->h.base, deep = type && !type->no_destruction;
  REQUIRE(!moves || from_rank == rank, "a scalar is assigned to an unallocated array");
  if (allocatable && !moves) {
    moves = text && to->h.size != size;
    EACH(from_rank, moves |= to->dim[k].extent != from->dim[k].extent);
  }
  Index count = from_rank ? count_of(from, from_rank) : count_of(to, rank);
  REQUIRE(moves || count == count_of(to, rank), "the sides of an assignment differ in size");
  if (!moves && !deep && from_rank == rank && size == from->h.size && is_contiguous(to, rank) &&
      is_contiguous(from, rank)) {
    __builtin_memmove(to->h.base, from->h.base, count * size);
    return;
  }

  // The right side may be a part of the left, so it is copied whole before anything changes.
  char *copy = fresh(count * size);
  gather(copy, size, count, from, from_rank);
  own(copy, count, type);
  if (!(how & TEMPORARY)) release_elements(to, rank, type);
  if (moves) {
    free(to->h.base);
    to->h.base = copy, to->h.size = size;
    copy_bounds(to, from, from_rank);
    set_steps(to, rank, size);
  } else {
    scatter(to, rank, copy, size, from);
    free(copy);
  }
}

INLINE void gradalog_assign(Descriptor *to, const Descriptor *from, PLACE) { assign(to, from, 0); }
INLINE void gradalog_assign_temporary(Descriptor *to, const Descriptor *from, PLACE) {
  assign(to, from, TEMPORARY);
}
INLINE void gradalog_assign_text(Descriptor *to, const Descriptor *from, PLACE) {
  assign(to, from, KEEPS_LENGTH);
}

// The contiguous copy of an argument. Its components are the argument's own until it goes back.
INLINE void gradalog_copy_in(Descriptor *copy, const Descriptor *from, PLACE) {
  int rank = rank_of(from);
  const Type *type = type_of(from, rank);
  SUPPORTED(!type || type->no_destruction, "copies of arguments with allocatable components");
  copy->h = from->h, copy->h.attribute = ALLOCATABLE;
  copy_bounds(copy, from, rank);
  if (type) EACH(MAX_RANK, if (rank == k + 1) *(const Type **)&copy->dim[k + 1] = type);
  copy->h.base = fresh(set_steps(copy, rank, from->h.size));
  gather(copy->h.base, from->h.size, count_of(from, rank), from, rank);
}

INLINE void gradalog_copy_out(Descriptor *to, Descriptor *copy, PLACE) {
  if (to) scatter(to, rank_of(to), copy->h.base, to->h.size, to);
  free(copy->h.base), copy->h.base = 0;
}

// Allocatables and pointers

#define STATUS bool has_status, const Descriptor *message, PLACE
#define FAIL_IF(condition, status, problem)              \
  do {                                                   \
    if (condition) {                                     \
      REQUIRE(has_status && !message, problem);          \
      return status;                                     \
    }                                                    \
  } while (0)

INLINE void gradalog_set_pointer_bounds(Descriptor *d, int k, Index lower, Index upper) {
  set_bounds(&d->dim[k], lower, upper);
}

INLINE void gradalog_set_bounds(Descriptor *d, int k, Index lower, Index upper) {
  if (!d->h.base) set_bounds(&d->dim[k], lower, upper);
}

INLINE void gradalog_apply_pointer_mold(Descriptor *d, const Descriptor *mold, int rank) {
  int mold_rank = rank_of(mold);
  SUPPORTED(d->h.code == mold->h.code && type_of(d, rank_of(d)) == type_of(mold, mold_rank),
            "polymorphic allocation");
  d->h.size = mold->h.size;
  copy_bounds(d, mold, mold_rank < rank ? mold_rank : rank);
}

INLINE void gradalog_apply_mold(Descriptor *d, const Descriptor *mold, int rank) {
  if (!d->h.base) gradalog_apply_pointer_mold(d, mold, rank);
}

INLINE void gradalog_set_length(Descriptor *d, Index length, int kind, int rank, int corank) {
  if (!d->h.base) d->h.size = length > 0 ? length * kind : 0;
}

// The word after the target of an allocated pointer holds the complement of its address. It is no
// part of the data, so the rules are not shown it.
HELPER Index padded(Index bytes) { return (bytes + 7) & -8; }
HELPER size_t *footer(char *hidden, Index bytes) { return (size_t *)(hidden + padded(bytes)); }

HELPER int allocate(Descriptor *d, bool pointer, const Descriptor *source, STATUS) {
  FAIL_IF(!pointer && d->h.base, ALREADY_ALLOCATED, "an allocated variable is allocated again");
  SUPPORTED(d->h.extra <= HAS_TYPE, "memory on devices");
  int source_rank = source ? rank_of(source) : 0, rank = source_rank ? source_rank : rank_of(d);
  if (d->h.size < 0) d->h.size = 0;
  Index size = source && !is_text(source->h.code) ? source->h.size : d->h.size;
  Index count = count_of(d, rank), bytes = set_steps(d, rank, size);
  const Type *type = source ? type_of(source, source_rank) : type_of(d, rank);
  SUPPORTED(size == d->h.size && (!type || type == type_of(d, rank)), "polymorphic allocation");
  char *block = malloc(pointer ? padded(bytes) + 8 : bytes ? bytes : 1);
  FAIL_IF(!block, NO_MEMORY, "out of memory");
  if (pointer) {
    char *hidden = foreign(block);
    *footer(hidden, bytes) = ~(size_t)hidden;
  }
  d->h.base = block;
  if (source) {
    REQUIRE(!source_rank || count == count_of(source, rank), "SOURCE= has another shape");
    gather(block, size, count, source, source_rank);
    own(block, count, type);
  } else {
    initialise_fresh(block, count, type);
  }
  return 0;
}

HELPER int deallocate(Descriptor *d, bool pointer, STATUS) {
  FAIL_IF(!d->h.base, NOT_ALLOCATED, "an unallocated variable is deallocated");
  int rank = rank_of(d);
  if (pointer) {
    char *hidden = foreign(d->h.base);
    FAIL_IF(*footer(hidden, count_of(d, rank) * d->h.size) != ~(size_t)hidden, NOT_WHOLE,
            "a pointer is deallocated that is not the whole of an allocation");
  }
  const Type *type = type_of(d, rank);
  finalise(type);
  release(d->h.base, count_of(d, rank), type);
  free(d->h.base), d->h.base = 0;
  return 0;
}

#define PASS has_status, message, file, line
INLINE int gradalog_allocate(Descriptor *d, void *stream, STATUS, void *copier) {
  return allocate(d, 0, 0, PASS);
}
INLINE int gradalog_allocate_source(Descriptor *d, const Descriptor *source, STATUS) {
  return allocate(d, 0, source, PASS);
}
INLINE int gradalog_allocate_pointer(Descriptor *d, STATUS, void *copier) {
  return allocate(d, 1, 0, PASS);
}
INLINE int gradalog_allocate_pointer_source(Descriptor *d, const Descriptor *source, STATUS) {
  return allocate(d, 1, source, PASS);
}
INLINE int gradalog_deallocate(Descriptor *d, STATUS) { return deallocate(d, 0, PASS); }
INLINE int gradalog_deallocate_pointer(Descriptor *d, STATUS) { return deallocate(d, 1, PASS); }

INLINE int gradalog_move_alloc(Descriptor *to, Descriptor *from, const Type *declared, STATUS) {
  FAIL_IF(from->h.base && from->h.base == to->h.base, SAME, "MOVE_ALLOC of a variable to itself");
  int rank = rank_of(from);
  const Type *type = type_of(from, rank);
  SUPPORTED(to->h.code == from->h.code && type_of(to, rank) == type && (!declared || declared == type),
            "polymorphic MOVE_ALLOC");
  if (to->h.base) deallocate(to, 0, PASS);
  if (!from->h.base) return 0;
  to->h.base = from->h.base, to->h.size = from->h.size, from->h.base = 0;
  EACH(rank, to->dim[k] = from->dim[k]);
  return 0;
}

INLINE bool gradalog_is_contiguous(const Descriptor *d) { return is_contiguous(d, rank_of(d)); }

INLINE bool gradalog_is_associated_with(const Descriptor *d, const Descriptor *target) {
  if (!target) return d->h.base;
  int rank = rank_of(d);
  if (!d->h.base || d->h.base != target->h.base || rank != target->h.rank) return 0;
  bool same = d->h.size == target->h.size && (d->h.size || d->h.code == STRUCT);
  EACH(rank, {
    Index extent = d->dim[k].extent;
    same &= extent > 0 & extent == target->dim[k].extent;
    same &= extent == 1 | d->dim[k].step == target->dim[k].step;
  });
  return same;
}

// Array constructors. The caller sets aside the bytes of this state, and never looks at them.

typedef struct { Descriptor *to; Index used, room; bool takes_length; } Constructor;

INLINE void gradalog_begin_constructor(Constructor *c, Descriptor *to, bool takes_length, PLACE) {
  c->to = to, c->used = 0, c->takes_length = takes_length;
  c->room = to->h.base ? to->dim[0].extent : 0;
}

/** Where the next `count` elements go. */
HELPER char *extend(Constructor *c, Index count) {
  Descriptor *to = c->to;
  Index size = to->h.size, start = c->used, end = c->used += count;
  if (end > to->dim[0].extent) to->dim[0].extent = end;
  if (!to->h.base || end > c->room) {
    c->room = 2 * c->room > to->dim[0].extent ? 2 * c->room : to->dim[0].extent;
    char *block = fresh(c->room * size);
    if (start) copy_bytes(block, to->h.base, start * size);
    free(to->h.base);
    to->h.base = block, to->dim[0].lower = 1, to->dim[0].step = size;
  }
  return to->h.base + start * size;
}

INLINE void gradalog_push_value(Constructor *c, const Descriptor *from) {
  int rank = rank_of(from);
  Index count = count_of(from, rank);
  if (c->takes_length && !c->to->h.base) c->to->h.size = from->h.size;
  SUPPORTED(is_text(from->h.code) || c->to->h.size == from->h.size, "polymorphic array constructors");
  char *at = extend(c, count);
  gather(at, c->to->h.size, count, from, rank);
  own(at, count, type_of(from, rank));
}

INLINE void gradalog_push_scalar(Constructor *c, const char *from) {
  copy_bytes(extend(c, 1), from, c->to->h.size);
}
