// Assignment, and the copies that arguments, array constructors and FORALL need.

enum { TEMPORARY = 1, KEEPS_LENGTH = 2, POLYMORPHIC = 4 };

/** Gives an allocatable the block, and the shape and the type of `from`. */
HELPER void adopt(ARRAY(to), int rank, char *block, ELEMENTS, const Descriptor *from, int from_rank) {
  free(to->h.base);
  to->h.base = block, to->h.size = size;
  copy_bounds(to, from, from_rank);
  set_steps(to, rank, size);
  set_type(OF(to), rank, code, type);
}

/** Where nothing is declared, more is usually known of the right side. */
HELPER void assign_as(int how, ARRAY(to), ARRAY(from)) {
  int from_rank = rank_of(OF(from)), rank = from_rank && to_is->rank == ANY ? from_rank : rank_of(OF(to));
  bool varies = to_is->polymorphic;
  const Declared *is = varies ? from_is : to_is;
  int code = varies ? code_of(OF(from)) : code_of(OF(to));
  const Type *type = varies ? type_of(OF(from), from_rank) : to_is->type;
  bool allocatable = (to_is->allocatable || to_is->rank == ANY) && to->h.attribute == ALLOCATABLE;
  bool keeps_size = is_text(code) ? !allocatable || how & KEEPS_LENGTH : !varies;
  Index size = keeps_size ? size_of(OF(to)) : size_of(OF(from));

  bool moves = allocatable && !to->h.base;
  REQUIRE(!moves || from_rank == rank, "a scalar is assigned to an unallocated array");
  if (varies && !moves) {
    moves = code != code_of(OF(to)) || type != type_of(OF(to), rank);
    REQUIRE(!moves || allocatable && how & (POLYMORPHIC | TEMPORARY), "the sides of an assignment differ in type");
  }
  if (allocatable && !moves) {
    moves = is_text(code) && to->h.size != size;
    EACH(from_rank, moves |= to->dim[k].extent != from->dim[k].extent);
  }
  Index count = from_rank ? count_of(from, from_rank) : count_of(to, rank);
  REQUIRE(moves || count == count_of(to, rank), "the sides of an assignment differ in size");

  bool is_old = !(how & TEMPORARY), derived = is_derived(SAME);
  Method *defined = is_old && derived ? method_assign(is) : 0;
  bool is_plain = !derived || !method_release(is) && !method_finalise(is) && !defined;
  if (!moves && is_plain && from_rank == rank && (derived || size == size_of(OF(from)))) {
    if (!rank) return copy_element(method_move(is), to->h.base, from->h.base, SAME);
    if (!derived && is_contiguous(OF(to), rank) && is_contiguous(OF(from), rank))
      return (void)__builtin_memmove(to->h.base, from->h.base, count * size);
  }

  // The right side may be a part of the left, so it is copied whole before anything changes. A
  // defined assignment may keep its address, though, so it gets the original where it can.
  bool copies = !defined || to->h.base && (rank || moves || to->h.base == from->h.base);
  char *copy = copies ? room_for(count, SAME) : 0;
  if (copies) gather(method_clone(is), copy, count, SAME, OF(from), from_rank);
  Descriptor shape;
  copy_dimensions(&shape, from, from_rank);
  if (is_old) finalise_all(OF(to), rank), for_all(method_release(to_is), OF(to), rank);
  if (moves) adopt(OF(to), rank, defined ? room_for(count, SAME) : copy, SAME, &shape, from_rank);
  if (defined) {
    if (moves) for_each(method_initialise(is), to->h.base, 0, count, SAME);
    for (Index i = 0; i < count; i++)
      defined(element(OF(to), rank, i), copies ? copy + i * size : element(OF(from), from_rank, i), type);
    if (copies) for_each(method_release(is), copy, 0, count, SAME), free(copy);
  } else if (!moves) {
    scatter(OF(to), rank, copy, SAME), free(copy);
  }
}

BODY(void, assign, ARRAY(to), ARRAY(from)) { assign_as(0, OF(to), OF(from)); }
BODY(void, assign_temporary, ARRAY(to), ARRAY(from)) { assign_as(TEMPORARY, OF(to), OF(from)); }
BODY(void, assign_text, ARRAY(to), ARRAY(from)) { assign_as(KEEPS_LENGTH, OF(to), OF(from)); }
BODY(void, assign_polymorphic, ARRAY(to), ARRAY(from)) { assign_as(POLYMORPHIC, OF(to), OF(from)); }

// The contiguous copy of an argument. Its components are the argument's own until it goes back.

BODY(void, copy_in, Descriptor *copy, ARRAY(from)) {
  int rank = rank_of(OF(from));
  TAKE_TYPE(from, rank);
  describe(copy, 0, size, rank, code, ALLOCATABLE);
  copy_bounds(copy, from, rank);
  if (has_room_for_type(OF(from))) copy->h.extra = HAS_TYPE, put_type(copy, rank, type);
  char *block = copy->h.base = fresh(set_steps(copy, rank, size));
  gather(method_move(is), block, count_of(from, rank), SAME, OF(from), rank);
}

BODY(void, copy_out, ARRAY(to), ARRAY(copy)) {
  if (to) scatter(OF(to), rank_of(OF(to)), copy->h.base, LIKE(to, rank_of(OF(to))));
  free(copy->h.base), copy->h.base = 0;
}

BODY(void, shallow_copy, Descriptor *copy, ARRAY(from)) {
  copy_in(copy, OF(from));
  EACH(rank_of(OF(from)), copy->dim[k].lower = 1);
}

BODY(void, shallow_copy_direct, ARRAY(to), ARRAY(from)) {
  int rank = rank_of(OF(from));
  TAKE_TYPE(from, rank);
  for (Index i = 0, count = count_of(from, rank); i < count; i++)
    copy_element(method_move(is), element(OF(to), rank, i), element(OF(from), rank, i), SAME);
}

// Array constructors. The caller sets aside the bytes of this state, and never looks at them.

typedef struct { Descriptor *to; Index used, room; bool takes_length; } Constructor;

BODY(void, begin_constructor, Constructor *c, Descriptor *to, bool takes_length) {
  c->to = to, c->used = 0, c->takes_length = takes_length;
  c->room = to->h.base ? to->dim[0].extent : 0;
}

/** Where the next `count` elements go. */
HELPER char *extend(Constructor *c, Index count, ELEMENTS) {
  Descriptor *to = c->to;
  Index start = c->used, end = c->used += count;
  if (end > to->dim[0].extent) to->dim[0].extent = end;
  if (!to->h.base || end > c->room) {
    c->room = 2 * c->room > to->dim[0].extent ? 2 * c->room : to->dim[0].extent;
    char *block = fresh(c->room * size);
    if (start) copy_elements(method_move(is), block, to->h.base, start, SAME);
    free(to->h.base);
    to->h.base = block, to->dim[0].lower = 1, to->dim[0].step = size;
  }
  return to->h.base + start * size;
}

// The elements have the constructor's declared type, even if a value is polymorphic.
BODY(void, push_value, Constructor *c, ARRAY(from)) {
  int rank = rank_of(OF(from));
  TAKE_TYPE(from, rank);
  if (c->takes_length && !c->to->h.base) c->to->h.size = size;
  if (is->polymorphic || is_text(code)) size = c->to->h.size;
  if (is->polymorphic && type) type = *(const Type **)&c->to->dim[1];
  Index count = count_of(from, rank);
  gather(method_clone(is), extend(c, count, SAME), count, SAME, OF(from), rank);
}

static const Declared plain_bytes = {.category = ANY};

BODY(void, push_scalar, Constructor *c, const char *from) {
  copy_bytes(extend(c, 1, &plain_bytes, OTHER, c->to->h.size, 0), from, c->to->h.size);
}

// The stacks on which FORALL and WHERE keep values and addresses. All entries have one rank.

typedef struct { Descriptor *entries; Index used, room; } Stack;

BODY(Stack *, create_stack, void) {
  Stack *stack = (Stack *)fresh(sizeof *stack);
  stack->entries = 0, stack->used = stack->room = 0;
  return stack;
}

HELPER Descriptor *next_entry(Stack *stack) {
  if (stack->used == stack->room) {
    Descriptor *entries = (Descriptor *)fresh((stack->room = 2 * stack->room + 4) * sizeof *entries);
    if (stack->used) copy_bytes(entries, stack->entries, stack->used * sizeof *entries);
    free(stack->entries), stack->entries = entries;
  }
  return stack->entries + stack->used++;
}

/** Copies a descriptor whole, to memory that holds none yet. */
HELPER void duplicate(Descriptor *to, Descriptor *from, const Declared *from_is) {
  int rank = rank_of(OF(from));
  describe(to, from->h.base, size_of(OF(from)), rank, code_of(OF(from)), from->h.attribute);
  copy_dimensions(to, from, rank);
  if (has_room_for_type(OF(from))) to->h.extra = HAS_TYPE, put_type(to, rank, type_of(OF(from), rank));
}

BODY(void, push_descriptor, Stack *stack, ARRAY(d)) { duplicate(next_entry(stack), OF(d)); }

BODY(void, push_copy, Stack *stack, ARRAY(d)) {
  SUPPORTED(!method_release(d_is) || code_of(OF(d)) != STRUCT,
            "a FORALL or WHERE that must first save values with allocatable components");
  copy_in(next_entry(stack), OF(d));
}

BODY(void, entry_at, Stack *stack, Index i, ARRAY(d)) { duplicate(d, stack->entries + i, d_is); }
BODY(void, pop_entry, Stack *stack, ARRAY(d)) { entry_at(stack, --stack->used, OF(d)); }
BODY(void, destroy_stack, Stack *stack) { free(stack->entries), free(stack); }

BODY(void, destroy_copies, Stack *stack) {
  for (Index i = 0; i < stack->used; i++) free(stack->entries[i].h.base);
  destroy_stack(stack);
}
