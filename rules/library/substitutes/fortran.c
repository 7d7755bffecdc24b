// Bodies that stand in for functions of flang's runtime.
//
// They are written to fold against the caller's descriptors. Every field is reached at a constant
// offset, so there is no loop over dimensions.
#include "prelude.h"

typedef __INT64_TYPE__ Index;
typedef _Bool bool;
void stop_if(bool, const char *) __asm__("gradalog.stop_if");
char *foreign(char *) __asm__("gradalog.foreign");

#define HELPER static INLINE
#define copy_bytes __builtin_memcpy
#define PLACE const char *file, int line

#define REQUIRE(condition, problem)                       \
  do {                                                    \
    if (!(condition)) {                                   \
      stop_if(1, "gradalog: Fortran: " problem "\n");     \
      __builtin_unreachable();                            \
    }                                                     \
  } while (0)
#define SUPPORTED(condition, what) REQUIRE(condition, "derivatives do not support " what)

// Descriptors

enum { MAX_RANK = 7, VERSION = 20240719 };
enum { POINTER = 1, ALLOCATABLE = 2 }; // attributes
enum { HAS_TYPE = 1 };                 // the other bits of `extra` choose an allocator
enum { FLOAT = 27, DOUBLE = 28, FLOAT_COMPLEX = 34, DOUBLE_COMPLEX = 35 };
enum { FIRST_REAL = 25, LAST_COMPLEX = 38, CHAR = 40, STRUCT = 42, CHAR16 = 43, CHAR32 = 44 };
enum { NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, NO_MEMORY = 19, SAME = 109, NOT_WHOLE = 110 };

typedef struct { Index lower, extent, step; } Dimension;
typedef struct {
  char *base;
  Index size;
  int version;
  unsigned char rank;
  signed char code;
  unsigned char attribute, extra;
} Header;
/** Only `rank` dimensions exist. The address of a derived type's description follows them. */
typedef struct { Header h; Dimension dim[MAX_RANK + 1]; } Descriptor;

#define AT(index, rank, ...) { enum { k = index }; if (k < (rank)) { __VA_ARGS__; } }
#define EACH(rank, ...)                                                                   \
  do {                                                                                    \
    AT(0, rank, __VA_ARGS__) AT(1, rank, __VA_ARGS__) AT(2, rank, __VA_ARGS__)            \
    AT(3, rank, __VA_ARGS__) AT(4, rank, __VA_ARGS__) AT(5, rank, __VA_ARGS__)            \
    AT(6, rank, __VA_ARGS__)                                                              \
  } while (0)

// The descriptions of derived types, as the module __fortran_type_info declares them

typedef struct Type Type;
typedef struct { char genre; Index value; } Value;
typedef struct { Header h; const Type *type; Index length; } Reference;
typedef struct { Header h; Dimension dim; } List;
typedef struct { Header h; Dimension dim; const Type *type; Index length; } Table;
enum { DATA = 1, POINTER_COMPONENT, ALLOCATABLE_COMPONENT }; // genres of components
enum { INTEGER, UNSIGNED, REAL, COMPLEX, CHARACTER, LOGICAL, DERIVED };
enum { EXPLICIT = 2 }; // a genre of values

typedef struct {
  Header name;
  unsigned char genre, category, kind, rank;
  Index offset;
  Value length;
  Reference derived;
  Table length_values;
  struct { Header h; Dimension dim[2]; const Type *type; Index length; } bounds;
  const char *initial;
} Component;
typedef struct { Header name; Index offset; void *initial; } Procedure;

struct Type {
  Table bindings;
  Header name;
  Index size;
  Reference uninstantiated;
  List kinds, lengths;
  Table components, procedures, specials;
  int special_bits;
  char has_parent, no_initialisation, no_destruction, no_finalisation, no_defined_assignment;
};

HELPER int rank_of(const Descriptor *d) {
  SUPPORTED(d->h.rank <= MAX_RANK, "arrays of rank above 7");
  return d->h.rank;
}

HELPER const Type *type_at(const Dimension *end) { return *(const Type *const *)end; }

HELPER const Type *type_of(const Descriptor *d, int rank) {
  const Type *type = 0;
  if (d->h.code != STRUCT || !(d->h.extra & HAS_TYPE)) return 0;
  EACH(MAX_RANK, if (rank == k) type = type_at(&d->dim[k]));
  return rank == MAX_RANK ? type_at(&d->dim[MAX_RANK]) : type;
}

HELPER bool is_text(int code) { return code == CHAR || code == CHAR16 || code == CHAR32; }

HELPER Index count_of(const Descriptor *d, int rank) {
  Index count = 1;
  EACH(rank, count *= d->dim[k].extent);
  return count;
}

HELPER bool is_contiguous(const Descriptor *d, int rank) {
  Index step = d->h.size;
  bool dense = 1;
  EACH(rank, dense &= d->dim[k].extent == 1 | d->dim[k].step == step, step *= d->dim[k].extent);
  return dense | step == 0;
}

/** The rules tell the fields of records apart only if each step is a known multiple of their size.
    `record` is that size, or 0 for an intrinsic type. */
HELPER char *advance(char *at, Index steps, Index step, Index record) {
  if (!record || __builtin_constant_p(step)) return at + steps * step;
  SUPPORTED(step % record == 0, "this section of components that have a derived type");
  Index records = step / record; // without a bound, the optimiser would multiply this back
  return at + steps * (records < (Index)1 << 48 ? records : (Index)1 << 48) * record;
}

/** Element `i` in array element order. A scalar stands for each element. */
HELPER char *record_at(const Descriptor *d, int rank, Index i, Index record) {
  char *at = d->h.base;
  EACH(rank, {
    Index extent = d->dim[k].extent;
    at = advance(at, k == rank - 1 ? i : i % extent, d->dim[k].step, record);
    if (k < rank - 1) i /= extent;
  });
  return at;
}

HELPER Index record_size(const Descriptor *d) { return d->h.code == STRUCT ? d->h.size : 0; }

HELPER char *element(const Descriptor *d, int rank, Index i) {
  return record_at(d, rank, i, record_size(d));
}

HELPER void set_bounds(Dimension *dim, Index lower, Index upper) {
  dim->lower = upper < lower ? 1 : lower;
  dim->extent = upper < lower ? 0 : upper - lower + 1;
}

HELPER void copy_bounds(Descriptor *to, const Descriptor *from, int rank) {
  EACH(rank, set_bounds(&to->dim[k], from->dim[k].lower, from->dim[k].lower + from->dim[k].extent - 1));
}

/** Makes the array contiguous, and gives its size in bytes. */
HELPER Index set_steps(Descriptor *d, int rank, Index size) {
  EACH(rank, d->dim[k].step = size, size *= d->dim[k].extent);
  return size;
}

HELPER char *fresh(Index bytes) {
  char *block = malloc(bytes > 0 ? bytes : 1);
  REQUIRE(block, "out of memory");
  return block;
}

/** An element of an integer or logical array. */
HELPER Index integer_at(const Descriptor *d, int rank, Index i) {
  const char *at = element(d, rank, i);
  if (d->h.size == 1) return *(const signed char *)at;
  if (d->h.size == 2) return *(const short *)at;
  if (d->h.size == 4) return *(const int *)at;
  SUPPORTED(d->h.size == 8, "integers of kind 16 here");
  return *(const Index *)at;
}

/** Copies `count` elements to contiguous ones of `size` bytes. Text is cut or padded to fit. */
HELPER void gather(char *to, Index size, Index count, const Descriptor *from, int rank) {
  Index held = from->h.size;
  if (is_text(from->h.code) && size != held) {
    SUPPORTED(from->h.code == CHAR, "the padding of wide characters");
    __builtin_memset(to, ' ', count * size);
    for (Index i = 0; i < count; i++)
      copy_bytes(to + i * size, element(from, rank, i), held < size ? held : size);
  } else if (rank > 0 && is_contiguous(from, rank)) {
    copy_bytes(to, from->h.base, count * size);
  } else {
    for (Index i = 0; i < count; i++) copy_bytes(to + i * size, element(from, rank, i), size);
  }
}

/** The reverse of `gather`. The elements have the type of those of `like`. */
HELPER void scatter(const Descriptor *to, int rank, const char *from, Index size, const Descriptor *like) {
  for (Index i = 0, count = count_of(to, rank); i < count; i++)
    copy_bytes(record_at(to, rank, i, record_size(like)), from + i * size, size);
}

// Walks over derived types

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

INLINE void gradalog_set_pointer_length(Descriptor *d, Index length, int kind, int rank, int corank) {
  d->h.base = 0, d->h.size = length > 0 ? length * kind : 0;
}

INLINE void gradalog_set_length(Descriptor *d, Index length, int kind, int rank, int corank) {
  if (!d->h.base) gradalog_set_pointer_length(d, length, kind, rank, corank);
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

HELPER void transfer(Descriptor *result, const Descriptor *source, const Descriptor *mold, int rank,
                     Index extent) {
  Index count = count_of(source, rank_of(source)), held = count * source->h.size;
  SUPPORTED(source->h.code != STRUCT && mold->h.code != STRUCT, "TRANSFER of derived types");
  EACH(rank, set_bounds(&result->dim[k], 1, extent));
  Index bytes = set_steps(result, rank, result->h.size = mold->h.size);
  result->h.base = fresh(bytes > held ? bytes : held);
  gather(result->h.base, source->h.size, count, source, rank_of(source));
}

INLINE void gradalog_transfer(Descriptor *result, const Descriptor *source, const Descriptor *mold, PLACE) {
  Index held = count_of(source, rank_of(source)) * source->h.size, size = mold->h.size;
  transfer(result, source, mold, mold->h.rank > 0, size ? (held + size - 1) / size : 0);
}

INLINE void gradalog_transfer_size(Descriptor *result, const Descriptor *source, const Descriptor *mold,
                                   PLACE, Index extent) {
  transfer(result, source, mold, 1, extent);
}

HELPER double real_at(const Descriptor *d, int rank, Index i, Index size) {
  return size == 4 ? *(const float *)element(d, rank, i) : *(const double *)element(d, rank, i);
}

// A power of two keeps the squares in range, and has no derivative.
HELPER double norm(const Descriptor *d, Index size, Index first, Index step, Index count) {
  int rank = rank_of(d);
  double largest = 0, sum = 0;
  for (Index i = 0; i < count; i++) {
    double magnitude = __builtin_fabs(real_at(d, rank, first + i * step, size));
    if (magnitude > largest) largest = magnitude;
  }
  double scale = largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1;
  for (Index i = 0; i < count; i++) {
    double scaled = scale * real_at(d, rank, first + i * step, size);
    sum += scaled * scaled;
  }
  return __builtin_sqrt(sum) / scale;
}

INLINE float gradalog_norm2_4(const Descriptor *d, PLACE, int dim) {
  return norm(d, 4, 0, 1, count_of(d, rank_of(d)));
}
INLINE double gradalog_norm2_8(const Descriptor *d, PLACE, int dim) {
  return norm(d, 8, 0, 1, count_of(d, rank_of(d)));
}

// Reductions and shifts along a dimension that is known only at run time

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

HELPER Index first_of(Lines lines, Index line) {
  return line / lines.step * lines.step * lines.length + line % lines.step;
}

/** Allocates a result with one element for each line. */
HELPER char *make_reduced(Descriptor *result, const Descriptor *source, int rank, int dim) {
  EACH(rank - 1, {
    Index before = source->dim[k].extent, after = source->dim[k + 1].extent;
    result->dim[k].extent = k < dim - 1 ? before : after;
  });
  return make_result(result, rank - 1, source);
}

INLINE void gradalog_norm2_dim(Descriptor *result, const Descriptor *source, int dim, PLACE) {
  int rank = rank_of(source), code = result->h.code;
  SUPPORTED(code == FLOAT || code == DOUBLE, "NORM2 of this kind");
  Lines lines = lines_along(source, rank, dim);
  char *to = make_reduced(result, source, rank, dim);
  for (Index i = 0, count = count_of(result, rank - 1); i < count; i++) {
    double value = norm(source, code == FLOAT ? 4 : 8, first_of(lines, i), lines.step, lines.length);
    if (code == FLOAT) ((float *)to)[i] = value;
    else ((double *)to)[i] = value;
  }
}

enum { SUM, PRODUCT, MAXVAL, MINVAL };

HELPER bool is_chosen(const Descriptor *mask, Index i) {
  return !mask || integer_at(mask, rank_of(mask), i);
}

/** As in the runtime, it works in double precision, a sum is compensated, and an extreme passes
    over NaN. `offset` chooses a part of complex elements. */
HELPER double reduce(int how, const Descriptor *d, int rank, const Descriptor *mask, Index size,
                     Index offset, Index first, Lines lines) {
  double huge = size == 4 ? __FLT_MAX__ : __DBL_MAX__, error = 0;
  double total = how == SUM ? 0 : how == PRODUCT ? 1 : how == MAXVAL ? -huge : huge;
  bool empty = 1;
  for (Index j = 0; j < lines.length; j++) {
    Index i = first + j * lines.step;
    if (!is_chosen(mask, i)) continue;
    const char *at = record_at(d, rank, i, 0) + offset;
    double x = size == 4 ? *(const float *)at : *(const double *)at;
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

/** Gives false, and does nothing, for elements of another type. */
HELPER bool reduce_lines(int how, Descriptor *result, const Descriptor *source, int dim,
                         const Descriptor *mask) {
  int rank = rank_of(result) + 1, code = result->h.code;
  bool pairs = how <= PRODUCT && (code == FLOAT_COMPLEX || code == DOUBLE_COMPLEX);
  if (code != FLOAT && code != DOUBLE && !pairs) return 0;
  Lines lines = lines_along(source, rank, dim);
  char *to = make_reduced(result, source, rank, dim);
  for (Index i = 0, count = count_of(result, rank - 1); i < count; i++) {
    Index first = first_of(lines, i);
    if (code == FLOAT) ((float *)to)[i] = reduce(how, source, rank, mask, 4, 0, first, lines);
    else if (code == DOUBLE) ((double *)to)[i] = reduce(how, source, rank, mask, 8, 0, first, lines);
    else if (code == FLOAT_COMPLEX)
      ((float _Complex *)to)[i] = reduce_complex(how, source, rank, mask, 4, first, lines);
    else ((double _Complex *)to)[i] = reduce_complex(how, source, rank, mask, 8, first, lines);
  }
  return 1;
}

#define WHOLE(name, how, type, size)                                                              \
  INLINE type gradalog_##name##size(const Descriptor *d, PLACE, int dim, const Descriptor *mask) { \
    return reduce(how, d, rank_of(d), mask, size, 0, 0, (Lines){count_of(d, rank_of(d)), 1});     \
  }
#define REDUCTION(name, how, real_function)                                                       \
  WHOLE(name, how, float, 4) WHOLE(name, how, double, 8)                                          \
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

// Scalars

#define POWER(name, type, integer)                                          \
  INLINE type _Complex gradalog_##name(type _Complex base, integer power) { \
    type _Complex result = 1;                                               \
    for (size_t left = power < 0 ? -(size_t)power : power; left;) {         \
      if (left & 1) result *= base;                                         \
      if (left >>= 1) base *= base;                                         \
    }                                                                       \
    return power < 0 ? 1 / result : result;                                 \
  }
POWER(cpowi, float, int) POWER(cpowk, float, Index) POWER(zpowi, double, int) POWER(zpowk, double, Index)

#define SCALARS(type, kind, suffix)                                                           \
  INLINE type gradalog_mod##kind(type a, type p, PLACE) {                                     \
    REQUIRE(p != 0, "MOD or MODULO with P = 0");                                              \
    return __builtin_fmod##suffix(a, p);                                                      \
  }                                                                                           \
  INLINE type gradalog_modulo##kind(type a, type p, PLACE) {                                  \
    type rest = gradalog_mod##kind(a, p, file, line);                                         \
    return (p > 0 ? rest < 0 : rest > 0) ? rest + p : rest;                                   \
  }                                                                                           \
  INLINE type gradalog_scale##kind(type x, Index power) {                                     \
    return __builtin_ldexp##suffix(x, power > 9999 ? 9999 : power < -9999 ? -9999 : power);   \
  }                                                                                           \
  INLINE type gradalog_fraction##kind(type x) {                                               \
    int exponent;                                                                             \
    return __builtin_isinf(x) ? __builtin_nan("") : __builtin_frexp##suffix(x, &exponent);    \
  }
SCALARS(float, 4, f)
SCALARS(double, 8, )

// Input. The real functions fill memory of our own, and the copy from there ends the derivatives
// of what it overwrites. An item may be left as it was, which shows as a NaN of our own.

bool _FortranAioInputDescriptor(void *, const Descriptor *);
void _FortranARandomNumber(const Descriptor *, PLACE);
#define UNREAD 0x7ff5a3c1u // a NaN as a float, and repeated as a double

HELPER void describe(Descriptor *d, int code, Index size, Index count) {
  d->h = (Header){fresh(count * size), size, VERSION, 1, code};
  d->dim[0] = (Dimension){1, count, size};
}

HELPER bool was_read(const unsigned *item, Index size) {
  return item[0] != UNREAD || size > 4 && item[1] != UNREAD;
}

INLINE bool gradalog_input(void *statement, const Descriptor *d) {
  int rank = rank_of(d), code = d->h.code;
  SUPPORTED(code != STRUCT, "the input of whole derived types");
  if (code < FIRST_REAL || code > LAST_COMPLEX) return _FortranAioInputDescriptor(statement, d);
  Index count = count_of(d, rank), size = d->h.size;
  Descriptor items;
  describe(&items, code, size, count);
  SUPPORTED(size >= 4, "the input of 16-bit reals");
  char *read = items.h.base;
  unsigned *words = (unsigned *)foreign(read);
  for (Index i = 0; i < count * size / 4; i++) words[i] = UNREAD;
  bool fine = _FortranAioInputDescriptor(statement, &items);
  for (Index i = 0; i < count; i++)
    if (was_read(words + i * size / 4, size)) copy_bytes(element(d, rank, i), read + i * size, size);
  free(read);
  return fine;
}

#define INPUT(name, code, size)                                \
  INLINE bool gradalog_input_##name(void *statement, char *item) { \
    Descriptor d;                                              \
    d.h = (Header){item, size, VERSION, 0, code};              \
    return gradalog_input(statement, &d);                      \
  }
INPUT(real32, FLOAT, 4) INPUT(real64, DOUBLE, 8)
INPUT(complex32, FLOAT_COMPLEX, 8) INPUT(complex64, DOUBLE_COMPLEX, 16)

INLINE void gradalog_random_number(const Descriptor *d, PLACE) {
  Index count = count_of(d, rank_of(d)), size = d->h.size;
  Descriptor items;
  describe(&items, d->h.code, size, count);
  char *drawn = items.h.base;
  _FortranARandomNumber(&items, file, line);
  scatter(d, rank_of(d), drawn, size, d);
  free(drawn);
}
