// What each method of a derived type does to one component.
//
// Preparation reads flang's description of the type, and writes each method as a call for each
// component. So the rules see code with constant offsets and types.

enum { DATA = 1, POINTER_COMPONENT, ALLOCATABLE_COMPONENT, PROCEDURE_POINTER = 0 };

/** As extract/passes/fortran/tables.py lays it out. `length` counts characters. */
typedef struct {
  Index genre, count, length;
  char *initial;
  const Declared *is;
  Index extents[MAX_RANK];
} Component;

#define VISIT(method) BODY(void, method##_component, char *at, char *other, const Component *c)
#define DESCRIPTORS                                                \
  Descriptor *d = (Descriptor *)at, *from = (Descriptor *)other;   \
  const Declared *d_is = c->is, *from_is = c->is;                  \
  int rank = rank_of(OF(d))

HELPER Index size_in(const Component *c) {
  const Declared *is = c->is;
  if (is->category == DERIVED || is->category == ANY) return is->size;
  return size_for(is->category, is->kind) * (is->category == CHARACTER ? c->length : 1);
}
#define HELD_BY(c) c->is, code_for(c->is->category, c->is->kind), size_in(c), c->is->type

HELPER void copy_data(Method *method, char *at, char *other, const Component *c) {
  if (c->count == 1) copy_element(method, at, other, HELD_BY(c));
  else copy_elements(method, at, other, c->count, HELD_BY(c));
}

/** Makes a pointer or allocatable component null. */
HELPER void establish(Descriptor *d, const Component *c) {
  const Declared *is = c->is;
  int attribute = c->genre == POINTER_COMPONENT ? POINTER : ALLOCATABLE;
  describe(d, 0, size_in(c), is->rank, code_for(is->category, is->kind), attribute);
  if (is->category == DERIVED || is->category == ANY) d->h.extra = HAS_TYPE, put_type(d, is->rank, is->type);
}

/** All of a descriptor but the address, which is kept apart so that its type shows. */
HELPER void copy_description(char *at, char *other, const Declared *is) {
  bool has_type = is->category == DERIVED || is->category == ANY;
  copy_bytes(at + 8, other + 8, sizeof(Header) - 8 + is->rank * sizeof(Dimension) + 8 * has_type);
}

HELPER void copy_pointer(char *at, char *other, const Component *c) {
  *(char **)at = *(char **)other;
  if (c->genre != PROCEDURE_POINTER) copy_description(at, other, c->is);
}

VISIT(move) {
  if (c->genre == DATA) copy_data(method_move(c->is), at, other, c);
  else copy_pointer(at, other, c);
}

VISIT(clone) {
  if (c->genre == DATA) return copy_data(method_clone(c->is), at, other, c);
  if (c->genre != ALLOCATABLE_COMPONENT) return copy_pointer(at, other, c);
  DESCRIPTORS;
  char *block = 0;
  if (from->h.base) {
    TAKE_TYPE(from, rank);
    Index count = count_of(from, rank);
    gather(method_clone(is), block = room_for(count, SAME), count, SAME, OF(from), rank);
  }
  copy_description(at, other, d_is);
  d->h.base = block;
}

VISIT(initialise) {
  if (c->genre == PROCEDURE_POINTER) *(char **)at = c->initial;
  else if (c->genre == DATA && c->initial) copy_data(method_move(c->is), at, c->initial, c);
  else if (c->genre == DATA) for_each(method_initialise(c->is), at, 0, c->count, HELD_BY(c));
  else if (c->genre == POINTER_COMPONENT && c->initial) copy_pointer(at, c->initial, c);
  else establish((Descriptor *)at, c);
}

VISIT(release) {
  if (c->genre == DATA) for_each(method_release(c->is), at, 0, c->count, HELD_BY(c));
  if (c->genre != ALLOCATABLE_COMPONENT) return;
  DESCRIPTORS;
  if (d->h.base) free_all(OF(d), rank);
}

// Final procedures

VISIT(finalise_own) {
  if (c->genre != DATA && c->genre != ALLOCATABLE_COMPONENT || !method_finalise(c->is)) return;
  DESCRIPTORS;
  Descriptor data;
  if (c->genre == DATA) {
    describe(d = &data, at, size_in(c), rank, STRUCT, 0);
    EACH(rank, set_range(&d->dim[k], 1, c->extents[k]));
    set_steps(d, rank, size_in(c)), put_type(d, rank, d_is->type);
  }
  finalise_all(OF(d), rank);
}

enum { ELEMENTAL_FINAL = 7, ASSUMED_RANK_FINAL, SCALAR_FINAL }; // those of higher ranks follow

/** The argument of a procedure that takes one element, by its address or by a descriptor. */
HELPER char *passed(Descriptor *room, char *at, const Declared *is, bool by_descriptor) {
  if (!by_descriptor) return at;
  describe(room, at, is->size, 0, STRUCT, POINTER), put_type(room, 0, is->type);
  return (char *)room;
}

/** Calls a final procedure of `owner`, an ancestor of the array's type, if it is the one for this
    rank. `all` has a bit for each of the owner's, and `which` is the number of this one's. */
BODY(void, call_final, ARRAY(d), const Declared *owner, void (*final)(char *), Index which, Index all,
     Index by_descriptor, Index needs_contiguous) {
  int rank = rank_of(OF(d)), ranked = SCALAR_FINAL + rank;
  if (which != (all >> ranked & 1 ? ranked : all >> ASSUMED_RANK_FINAL & 1 ? ASSUMED_RANK_FINAL : ELEMENTAL_FINAL))
    return;
  Descriptor room;
  Index count = count_of(d, rank);
  if (which == ELEMENTAL_FINAL) {
    for (Index i = 0; i < count; i++) final(passed(&room, element(OF(d), rank, i), owner, by_descriptor));
    return;
  }
  describe(&room, d->h.base, owner->size, rank, STRUCT, POINTER);
  copy_dimensions(&room, d, rank), put_type(&room, rank, owner->type);
  bool is_dense = owner->size == d_is->size && is_contiguous(OF(d), rank);
  bool packs = rank && needs_contiguous && !is_dense;
  char *copy = packs ? room.h.base = fresh(set_steps(&room, rank, owner->size)) : 0;
  if (packs) gather(method_move(owner), copy, count, owner, STRUCT, owner->size, owner->type, OF(d), rank);
  final(by_descriptor ? (char *)&room : room.h.base);
  if (packs) scatter(OF(d), rank, copy, owner, STRUCT, owner->size, owner->type), free(copy);
}

/** Finalises the components that `owner` adds. */
BODY(void, finalise_components, ARRAY(d), const Declared *owner) {
  for_all(method_finalise_own(owner), OF(d), rank_of(OF(d)));
}

// Defined assignment

BODY(void, call_assignment, char *at, char *other, const Declared *is, void (*assignment)(char *, char *),
     Index by_descriptors) {
  Descriptor left, right;
  assignment(passed(&left, at, is, by_descriptors & 1), passed(&right, other, is, by_descriptors & 2));
}

// The left side is initialised, and its components have been freed.
VISIT(assign) {
  Method *redefine = method_redefine(c->is);
  if (!redefine) return clone_component(at, other, c);
  if (c->genre == DATA) return for_each(redefine, at, other, c->count, HELD_BY(c));
  DESCRIPTORS;
  if (!from->h.base) return;
  TAKE_TYPE(from, rank);
  Index count = count_of(from, rank);
  copy_description(at, other, d_is);
  d->h.base = room_for(count, SAME);
  for_each(method_initialise(is), d->h.base, 0, count, SAME);
  copy_elements(redefine, d->h.base, from->h.base, count, SAME);
}

// Input, which takes no type with pointer or allocatable components

VISIT(hide) { hide_elements(at, other, c->count, HELD_BY(c)); }
VISIT(restore) { restore_elements(at, other, c->count, HELD_BY(c)); }

DESCRIBED(char *, view, char *pointer, Index shape) { return pointer; }

BODY(void, unknown_type, void) {
  REQUIRE(0, "an object has a dynamic type that is not among the inputs; compile its file with gradalog");
}

// The runtime's entry points

BODY(void, initialize, ARRAY(d)) { for_all(method_initialise(d_is), OF(d), rank_of(OF(d))); }
BODY(void, finalize, ARRAY(d)) { finalise_all(OF(d), rank_of(OF(d))); }
BODY(void, destroy_only, ARRAY(d)) { for_all(method_release(d_is), OF(d), rank_of(OF(d))); }
BODY(void, destroy, ARRAY(d)) { finalize(OF(d)), destroy_only(OF(d)); }

bool _FortranAClassIs(const Descriptor *, const Type *);

// It takes no descriptor, so the optimiser can go on following the caller's.
__attribute__((const)) DESCRIBED(bool, extends, const Type *type, const Type *ancestor) {
  Descriptor d;
  describe(&d, 0, 0, 0, STRUCT, 0), put_type(&d, 0, type);
  return _FortranAClassIs(&d, ancestor);
}

BODY(bool, class_is, ARRAY(d), const Type *ancestor) {
  const Type *type = type_of(OF(d), rank_of(OF(d)));
  return type == ancestor || type && extends(type, ancestor);
}
