// flang's descriptors, what the source declares of them, and the elements that they describe.
//
// All this is written to fold against the caller's declarations and descriptors. Every field is
// reached at a constant offset, so there is no loop over dimensions.
#include "../prelude.h"

typedef __INT64_TYPE__ Index;
typedef _Bool bool;
void stop_if(bool, const char *) __asm__("gradalog.stop_if");
char *foreign(char *) __asm__("gradalog.foreign");

#define HELPER static INLINE
#define copy_bytes __builtin_memcpy
#define PLACE const char *file, int line

/** Defines gradalog.HOME.name. It is inlined, unless rows describe it. */
#define NAMED(name) NAMED_IN_FULL(name)
#define NAMED_IN_FULL(name) __asm__("gradalog." HOME "." #name)
#define DESCRIBED(result, name, ...) result name(__VA_ARGS__) NAMED(name); result name(__VA_ARGS__)
#define BODY(result, name, ...) result name(__VA_ARGS__) NAMED(name); INLINE result name(__VA_ARGS__)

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
enum { FLOAT = 27, DOUBLE = 28, EXTENDED = 29, QUADRUPLE = 31, TO_COMPLEX = 7 };
enum { FIRST_REAL = 25, FIRST_COMPLEX = 32, LAST_COMPLEX = 38 };
enum { CHAR = 40, STRUCT = 42, CHAR16 = 43, CHAR32 = 44, FIRST_UNSIGNED = 45, OTHER = -1 };

typedef struct Type Type; // of a derived type's description, only the address is used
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

// Declarations. For a body's parameter `x_is`, preparation passes what is declared of `x`.

enum { ANY = -1, INTEGER, UNSIGNED, REAL, COMPLEX, CHARACTER, LOGICAL, DERIVED };

/** Written for each derived type. It is null where no type that the object may have needs it. */
typedef void Method(char *at, char *other, const Type *dynamic);

/** As extract/passes/fortran/tables.py lays it out. */
typedef struct {
  Index rank, category, kind;
  Index size; // of the derived type
  Index polymorphic, allocatable, defines_input, defines_output;
  const Type *type;
  Method *move;         // copies `other` to `at`, which then shares its allocated components
  Method *clone;        // copies those too
  Method *initialise;
  Method *release;      // frees the allocated components
  Method *finalise;     // `at` is a descriptor
  Method *finalise_own; // the components, but for the parent
  Method *assign;       // as `clone`, where components have defined assignment
  Method *redefine;     // assigns a component, by its own defined assignment if it has one
  Method *hide;         // moves the reals to `other`, and leaves a mark
  Method *restore;      // moves back those that still have it
  char *(*allocate)(Index bytes, const Type *dynamic);
} Declared;

// Only the methods that a body may ask for are written, and these functions show which they are.
#define METHOD(name) HELPER __typeof__(((Declared *)0)->name) method_##name(const Declared *is) { return is->name; }
METHOD(move) METHOD(clone) METHOD(initialise) METHOD(release) METHOD(finalise) METHOD(finalise_own)
METHOD(assign) METHOD(redefine) METHOD(hide) METHOD(restore) METHOD(allocate)

#define ARRAY(d) Descriptor *d, const Declared *d##_is
#define OF(d) d, d##_is

HELPER int rank_of(ARRAY(d)) {
  int rank = d_is->rank == ANY ? d->h.rank : d_is->rank;
  SUPPORTED(rank <= MAX_RANK, "arrays of rank above 7");
  return rank;
}

HELPER int code_for(int category, int kind) {
  int order = __builtin_ctz(kind | 32);
  int real = kind == 2 ? 0 : kind == 3 ? 1 : kind == 4 ? 2 : kind == 8 ? 3 : kind == 10 ? 4 : 6;
  if (category == INTEGER) return 7 + order;
  if (category == UNSIGNED) return FIRST_UNSIGNED + order;
  if (category == REAL) return FIRST_REAL + real;
  if (category == COMPLEX) return FIRST_COMPLEX + real;
  if (category == CHARACTER) return kind == 1 ? CHAR : kind == 2 ? CHAR16 : CHAR32;
  if (category == LOGICAL) return kind == 1 ? 39 : 12 + order;
  return category == DERIVED ? STRUCT : OTHER;
}

/** For text, the size of one character. */
HELPER Index size_for(int category, int kind) {
  Index scalar = kind == 3 ? 2 : kind == 10 ? 16 : kind;
  return category == COMPLEX ? 2 * scalar : scalar;
}

HELPER int code_of(ARRAY(d)) {
  return d_is->category == ANY ? d->h.code : code_for(d_is->category, d_is->kind);
}

HELPER Index size_of(ARRAY(d)) {
  if (d_is->polymorphic || d_is->category == CHARACTER) return d->h.size;
  return d_is->category == DERIVED ? d_is->size : size_for(d_is->category, d_is->kind);
}

HELPER bool has_room_for_type(ARRAY(d)) {
  return d_is->category == ANY ? d->h.extra & HAS_TYPE : d_is->category == DERIVED;
}

HELPER const Type *type_of(ARRAY(d), int rank) {
  const Type *type = d_is->type;
  if (!d_is->polymorphic) return type;
  if (code_of(OF(d)) != STRUCT || !has_room_for_type(OF(d))) return 0;
  EACH(MAX_RANK, if (rank == k) type = *(const Type **)&d->dim[k]);
  return rank == MAX_RANK ? *(const Type **)&d->dim[MAX_RANK] : type;
}

HELPER void put_type(Descriptor *d, int rank, const Type *type) {
  EACH(MAX_RANK, if (rank == k) *(const Type **)&d->dim[k] = type);
  if (rank == MAX_RANK) *(const Type **)&d->dim[MAX_RANK] = type;
}

/** Gives a polymorphic object its dynamic type. Any other has that already. */
HELPER void set_type(ARRAY(d), int rank, int code, const Type *type) {
  if (!d_is->polymorphic) return;
  d->h.code = code;
  if (has_room_for_type(OF(d))) put_type(d, rank, type);
}

HELPER void describe(Descriptor *d, char *base, Index size, int rank, int code, int attribute) {
  d->h.base = base, d->h.size = size, d->h.version = VERSION, d->h.rank = rank, d->h.code = code;
  d->h.attribute = attribute, d->h.extra = code == STRUCT ? HAS_TYPE : 0;
}

// Elements

HELPER bool is_text(int code) { return code == CHAR || code == CHAR16 || code == CHAR32; }

HELPER Index count_of(const Descriptor *d, int rank) {
  Index count = 1;
  EACH(rank, count *= d->dim[k].extent);
  return count;
}

HELPER bool is_contiguous(ARRAY(d), int rank) {
  if (d_is->allocatable) return 1;
  Index step = size_of(OF(d));
  bool dense = 1;
  EACH(rank, dense &= d->dim[k].extent == 1 | d->dim[k].step == step, step *= d->dim[k].extent);
  return dense | step == 0;
}

/** The rules tell the fields of records apart only if each step is a known multiple of their size.
    `record` is that size, or else 0. */
HELPER char *advance(char *at, Index steps, Index step, Index record) {
  if (!record || __builtin_constant_p(step)) return at + steps * step;
  SUPPORTED(step % record == 0, "this section of components that have a derived type");
  Index records = step / record; // without a bound, the optimiser would multiply this back
  return at + steps * (records < (Index)1 << 48 ? records : (Index)1 << 48) * record;
}

/** Element `i` in array element order. A scalar stands for each element. */
HELPER char *element(ARRAY(d), int rank, Index i) {
  char *at = d->h.base;
  if (rank && d_is->allocatable) return at + i * size_of(OF(d));
  bool has_records = code_of(OF(d)) == STRUCT && (!d_is->polymorphic || d_is->rank == ANY);
  Index record = has_records ? size_of(OF(d)) : 0;
  EACH(rank, {
    Index extent = d->dim[k].extent;
    at = advance(at, k == rank - 1 ? i : i % extent, d->dim[k].step, record);
    if (k < rank - 1) i /= extent;
  });
  return at;
}

/** An element of an integer or logical array. */
HELPER Index integer_at(ARRAY(d), int rank, Index i) {
  const char *at = element(OF(d), rank, i);
  Index size = size_of(OF(d));
  if (size == 1) return *(const signed char *)at;
  if (size == 2) return *(const short *)at;
  return size == 4 ? *(const int *)at : *(const Index *)at;
}

// Bounds and storage

HELPER void set_range(Dimension *dim, Index lower, Index upper) {
  dim->lower = upper < lower ? 1 : lower;
  dim->extent = upper < lower ? 0 : upper - lower + 1;
}

HELPER void copy_bounds(Descriptor *to, const Descriptor *from, int rank) {
  EACH(rank, set_range(&to->dim[k], from->dim[k].lower, from->dim[k].lower + from->dim[k].extent - 1));
}

HELPER void copy_dimensions(Descriptor *to, const Descriptor *from, int rank) {
  EACH(rank, {
    Dimension *dim = &to->dim[k];
    dim->lower = from->dim[k].lower, dim->extent = from->dim[k].extent, dim->step = from->dim[k].step;
  });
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
