// Walks over derived types, which initialise, copy and release their components.

HELPER const Type *type_in(const Component *c) { return (const Type *)c->derived.h.base; }

HELPER Index size_in(const Component *c) {
  Index scalar = c->kind == 3 ? 2 : c->kind == 10 ? 16 : c->kind;
  if (c->category == DERIVED) return type_in(c) ? type_in(c)->size : 0;
  if (c->category == CHARACTER) return c->length.genre == EXPLICIT ? c->length.value * scalar : 0;
  return c->category == COMPLEX ? 2 * scalar : scalar;
}

HELPER Index count_in(const Component *c) {
  const Value *bounds = (const Value *)c->bounds.h.base;
  Index count = 1;
  SUPPORTED(c->rank <= MAX_RANK, "arrays of rank above 7");
  EACH(c->rank, {
    Index extent = bounds[2 * k + 1].value - bounds[2 * k].value + 1;
    count *= extent > 0 ? extent : 0;
  });
  return count;
}

HELPER int code_in(const Component *c) {
  int kind = c->kind, order = __builtin_ctz(kind | 32);
  int real = kind == 2 ? 0 : kind == 3 ? 1 : kind == 4 ? 2 : kind == 8 ? 3 : kind == 10 ? 4 : 6;
  if (c->category == INTEGER) return 7 + order;
  if (c->category == UNSIGNED) return 45 + order;
  if (c->category == REAL) return FIRST_REAL + real;
  if (c->category == COMPLEX) return 32 + real;
  if (c->category == CHARACTER) return kind == 1 ? CHAR : kind == 2 ? CHAR16 : CHAR32;
  if (c->category == LOGICAL) return kind == 1 ? 39 : 12 + order;
  return type_in(c) ? STRUCT : -1;
}

/** A short copy would become a store of an integer, which tells the rules nothing of its type. */
HELPER void set_initial(char *at, const Component *c, bool known) {
  Index bytes = count_in(c) * size_in(c);
  bool real = known && (c->category == REAL || c->category == COMPLEX);
  if (real && c->kind == 8 && bytes == 8) *(double *)at = *(const double *)c->initial;
  else if (real && c->kind == 4 && bytes == 4) *(float *)at = *(const float *)c->initial;
  else copy_bytes(at, c->initial, bytes);
}

/** Makes a pointer or allocatable component null. */
HELPER void establish(Descriptor *d, const Component *c) {
  d->h.base = 0, d->h.size = size_in(c), d->h.version = VERSION, d->h.rank = c->rank;
  d->h.code = code_in(c), d->h.extra = c->category == DERIVED ? HAS_TYPE : 0;
  d->h.attribute = c->genre == POINTER_COMPONENT ? POINTER : ALLOCATABLE;
  if (c->category == DERIVED) *(const Type **)&d->dim[c->rank] = type_in(c);
}

/** The number of elements of an allocated component, which must have its declared type. */
HELPER Index allocated_count(const Descriptor *d, const Component *c) {
  SUPPORTED(c->rank <= MAX_RANK, "arrays of rank above 7");
  if (c->category == DERIVED)
    SUPPORTED(type_in(c) && type_at(&d->dim[c->rank]) == type_in(c), "polymorphic components");
  return count_of(d, c->rank);
}

#define EACH_COMPONENT(pragma, ...)                                                              \
  SUPPORTED(type->components.h.size == sizeof(Component), "the derived types of this flang");    \
  SUPPORTED(!type->lengths.h.base, "length type parameters");                                    \
  for (Index i = 0; i < count; i++) {                                                            \
    pragma for (Index j = 0; j < type->components.dim.extent; j++) {                             \
      const Component *c = (const Component *)type->components.h.base + j;                       \
      char *at = base + i * type->size + c->offset;                                              \
      Descriptor *d = (Descriptor *)at;                                                          \
      Index inner = 0;                                                                           \
      SUPPORTED(c->genre <= ALLOCATABLE_COMPONENT, "automatic components");                      \
      __VA_ARGS__                                                                                \
    }                                                                                            \
  }

// Each walk covers `count` contiguous elements. `own` turns a copy of the bytes into a deep copy.
#define WALK(name) void name(char *base, Index count, const Type *type)
#define WALKS(linkage, level, next, pragma, view, known)                                         \
  linkage WALK(initialise##level) {                                                              \
    EACH_COMPONENT(pragma,                                                                       \
      if (c->genre == DATA && c->initial) set_initial(at, c, known);                             \
      else if (c->genre == DATA) initialise##next(at, count_in(c), type_in(c));                  \
      else if (c->genre == ALLOCATABLE_COMPONENT || !c->initial) establish(d, c);                \
      else copy_bytes(at, c->initial, (c->rank + 1) * 24 + (c->category == DERIVED) * 16);)      \
    const Procedure *procedures = (const Procedure *)type->procedures.h.base;                    \
    for (Index i = 0; i < count; i++)                                                            \
      pragma for (Index j = 0; j < type->procedures.dim.extent; j++)                             \
        *(void **)(base + i * type->size + procedures[j].offset) = procedures[j].initial;        \
  }                                                                                              \
  linkage WALK(own##level) {                                                                     \
    EACH_COMPONENT(pragma,                                                                       \
      if (c->genre == DATA) inner = count_in(c);                                                 \
      if (c->genre == ALLOCATABLE_COMPONENT && d->h.base) {                                      \
        inner = allocated_count(view(d), c);                                                     \
        Index bytes = inner * (c->category == CHARACTER ? view(d)->h.size : size_in(c));         \
        d->h.base = at = copy_bytes(fresh(bytes), d->h.base, bytes);                             \
      }                                                                                          \
      if (inner) own##next(at, inner, type_in(c));)                                              \
  }                                                                                              \
  linkage WALK(release##level) {                                                                 \
    EACH_COMPONENT(pragma,                                                                       \
      bool allocated = c->genre == ALLOCATABLE_COMPONENT && d->h.base;                           \
      if (c->genre == DATA) inner = count_in(c);                                                 \
      if (allocated) inner = allocated_count(view(d), c), at = d->h.base;                        \
      if (inner) release##next(at, inner, type_in(c));                                           \
      if (allocated) free(d->h.base), d->h.base = 0;)                                            \
  }

// A type that the optimiser knows is walked by unrolled code, down to a depth of four. Any other
// is walked by recursion, of which the rules can tell much less.
#define KNOWN(type) __builtin_constant_p(type->size)
#define CHOICE(walk, level, needless, known)                         \
  HELPER WALK(walk##level) {                                         \
    if (!type || type->needless) return;                             \
    if (KNOWN(type)) walk##known(base, count, type);                 \
    else walk##_any(base, count, type);                              \
  }
#define CHOICES(level, known)                                        \
  CHOICE(initialise, level, no_initialisation, known)                \
  CHOICE(own, level, no_destruction, known) CHOICE(release, level, no_destruction, known)
#define LEVEL(level, next) \
  WALKS(HELPER, _known##level, next, _Pragma("clang loop unroll(full)"), , 1) CHOICES(level, _known##level)

/** For reading integers, which the rules would take for the floats that may lie beside them. */
HELPER const Descriptor *unseen(Descriptor *d) { return (const Descriptor *)foreign((char *)d); }

static WALK(initialise_any);
static WALK(own_any);
static WALK(release_any);
CHOICES(5, _any)
WALKS(static __attribute__((noinline)), _any, 5, , unseen, 0)
LEVEL(4, 5) LEVEL(3, 4) LEVEL(2, 3) LEVEL(, 2)

static WALK(expect_no_targets) {
  EACH_COMPONENT(,
    if (c->genre == DATA && type_in(c)) expect_no_targets(at, count_in(c), type_in(c));
    if (c->genre == POINTER_COMPONENT) SUPPORTED(!d->h.base, "initial targets in this allocation");)
  for (Index j = 0; j < type->procedures.dim.extent; j++)
    SUPPORTED(!((const Procedure *)type->procedures.h.base)[j].initial, "initial targets in this allocation");
}

/** Constants and null pointers in fresh memory change no shadow, so the rules need not see them. */
HELPER WALK(initialise_fresh) {
  if (!type || type->no_initialisation) return;
  if (KNOWN(type)) return initialise_known(base, count, type);
  base = foreign(base), type = (const Type *)foreign((char *)type);
  initialise_any(base, count, type);
  expect_no_targets(base, count > 0, type);
}

HELPER void finalise(const Type *type) {
  SUPPORTED(!type || type->no_finalisation, "final procedures or polymorphic components");
}

HELPER void release_elements(const Descriptor *d, int rank, const Type *type) {
  if (!type || type->no_destruction || !d->h.base) return;
  for (Index i = 0, count = count_of(d, rank); i < count; i++)
    release(record_at(d, rank, i, type->size), 1, type);
}

INLINE void gradalog_initialize(const Descriptor *d, PLACE) {
  int rank = rank_of(d);
  const Type *type = type_of(d, rank);
  for (Index i = 0, count = count_of(d, rank); i < count; i++) initialise(element(d, rank, i), 1, type);
}

INLINE void gradalog_finalize(const Descriptor *d, PLACE) { finalise(type_of(d, rank_of(d))); }

INLINE void gradalog_destroy_only(const Descriptor *d) {
  release_elements(d, rank_of(d), type_of(d, rank_of(d)));
}

INLINE void gradalog_destroy(const Descriptor *d) {
  gradalog_finalize(d, 0, 0);
  gradalog_destroy_only(d);
}
