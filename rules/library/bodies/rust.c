// Bodies for functions of Rust's library. Those that they call are known by their stems, and get the
// names that they have in the program.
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

typedef struct { size_t capacity; char *start; size_t length; } String;
typedef struct {
  void *drop, *size, *alignment;
  _Bool (*write_str)(void *writer, const char *text, size_t length);
} Write;
void __rust_format(String *text, void *pieces, void *arguments);

// The library makes the text, and the writer, which may hold anything, runs where the rules see it.
INLINE _Bool gradalog_rust_write(void *writer, const Write *methods, void *pieces, void *arguments) {
  String text;
  __rust_format(&text, pieces, arguments);
  _Bool failed = methods->write_str(writer, text.start, text.length);
  if (text.capacity) __rust_dealloc(text.start, text.capacity, 1);
  return failed;
}
