// A body for Rust's reallocation. The functions that it calls are known by their stems, and get
// the names that they have in the program.
#include "prelude.h"

void *__rust_alloc(size_t size, size_t alignment);
void __rust_dealloc(void *block, size_t size, size_t alignment);

INLINE void *gradalog_rust_realloc(void *old, size_t held, size_t alignment, size_t size) {
  void *new = __rust_alloc(size, alignment);
  if (!new) return 0;
  __builtin_memcpy(new, old, held < size ? held : size);
  __rust_dealloc(old, held, alignment);
  return new;
}
