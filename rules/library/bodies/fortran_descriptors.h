// flang's descriptors of arrays and of derived types, and access to the elements that they describe.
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
