// Bodies that stand in for functions of libc while a request is prepared, so that the rules see
// what they do. The relation `library_substitute` says which replaces which.
#include "prelude.h"

__attribute__((const)) int *__errno_location(void);
__attribute__((pure)) size_t malloc_usable_size(void *);

// The block always moves, since the reverse sweep may still want the old one.
INLINE void *gradalog_realloc(void *old, size_t size) {
  void *new = old && !size ? 0 : malloc(size);
  if (old && new) {
    size_t held = malloc_usable_size(old);
    __builtin_memcpy(new, old, held < size ? held : size);
  }
  if (new || !size) free(old);
  return new;
}

INLINE void *gradalog_reallocarray(void *old, size_t count, size_t size) {
  size_t bytes;
  if (!__builtin_mul_overflow(count, size, &bytes)) return gradalog_realloc(old, bytes);
  *__errno_location() = 12; // ENOMEM
  return 0;
}

INLINE int gradalog_posix_memalign(void **out, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || (alignment & (alignment - 1))) return 22; // EINVAL
  void *block = aligned_alloc(alignment, size);
  if (!block) return 12; // ENOMEM
  *out = block;
  return 0;
}

INLINE char *gradalog_strdup(const char *text) {
  size_t size = __builtin_strlen(text) + 1;
  char *copy = malloc(size);
  return copy ? __builtin_strcpy(copy, text) : 0;
}

INLINE void gradalog_bzero(void *block, size_t size) { __builtin_memset(block, 0, size); }

typedef int Order(const void *, const void *), OrderWith(const void *, const void *, void *);

// A stable merge sort, from the bottom up.
static INLINE void sort(char *base, size_t count, size_t size, int has_context, void *compare,
                        void *context) {
  if (count < 2) return;
  char *merged = malloc(count * size);
  if (!merged) __builtin_trap();
  for (size_t width = 1; width < count; width *= 2) {
    for (size_t low = 0; low < count; low += 2 * width) {
      size_t middle = low + width < count ? low + width : count;
      size_t high = middle + width < count ? middle + width : count;
      for (size_t to = low, left = low, right = middle; to < high; to++) {
        const char *one = base + left * size, *other = base + right * size;
        int from_left = left < middle &&
                        (right == high || (has_context ? ((OrderWith *)compare)(one, other, context)
                                                       : ((Order *)compare)(one, other)) <= 0);
        __builtin_memcpy(merged + to * size, base + (from_left ? left++ : right++) * size, size);
      }
    }
    __builtin_memcpy(base, merged, count * size);
  }
  free(merged);
}

INLINE void gradalog_qsort(char *base, size_t count, size_t size, Order *compare) {
  sort(base, count, size, 0, compare, 0);
}

INLINE void gradalog_qsort_r(char *base, size_t count, size_t size, OrderWith *compare, void *context) {
  sort(base, count, size, 1, compare, context);
}

// Results that libm gives through pointers become plain stores.
#define THROUGH_POINTERS(type, suffix)                                      \
  INLINE void gradalog_sincos##suffix(type x, type *sine, type *cosine) {   \
    *sine = __builtin_sin##suffix(x), *cosine = __builtin_cos##suffix(x);   \
  }                                                                         \
  INLINE type gradalog_modf##suffix(type x, type *whole) {                  \
    *whole = __builtin_trunc##suffix(x);                                    \
    type finite = __builtin_isinf(x) ? 0 : x;                               \
    type part = __builtin_trunc##suffix(finite);                            \
    return __builtin_signbit(x) ? -(part - finite) : finite - part;         \
  }
THROUGH_POINTERS(double, )
THROUGH_POINTERS(float, f)
THROUGH_POINTERS(long double, l)
