// Bodies that stand in for functions of flang's runtime.
//
// They are written to fold against the caller's descriptors. Every field is reached at a constant
// offset, so there is no loop over dimensions.

// Each builds on those before it.
#include "fortran_descriptors.h"
#include "fortran_derived_types.h"
#include "fortran_allocation.h"
#include "fortran_intrinsics.h"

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
