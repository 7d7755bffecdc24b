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
typedef void Format(String *text, void *pieces, void *arguments);
Format __rust_format;

// These two stay closed. The first is handed the library's function, since a call would get the
// substitute again.
void make_text(String *, void *, void *, Format *) __asm__("gradalog.rust.make_text");
void copy_text(char *, const String *) __asm__("gradalog.rust.copy_text") __attribute__((nothrow));
__attribute__((noinline)) void make_text(String *text, void *pieces, void *values, Format *format) {
  format(text, pieces, values);
}
__attribute__((noinline)) void copy_text(char *start, const String *text) {
  __builtin_memcpy(start, text->start, text->length);
}

// Each call gets a block of its own, so the rules know which strings have digits of a derivative.
INLINE void gradalog_rust_format(String *result, void *pieces, void *arguments) {
  String text;
  make_text(&text, pieces, arguments, __rust_format);
  size_t length = text.length;
  char *start = length ? __rust_alloc(length, 1) : (char *)1;
  if (!start) __builtin_trap();
  if (length) copy_text(start, &text);
  if (text.capacity) __rust_dealloc(text.start, text.capacity, 1);
  result->capacity = result->length = length;
  result->start = start;
}

// The library makes the text, and the writer, which may hold anything, runs where the rules see it.
INLINE _Bool gradalog_rust_write(void *writer, const Write *methods, void *pieces, void *arguments) {
  String text;
  gradalog_rust_format(&text, pieces, arguments);
  _Bool failed = methods->write_str(writer, text.start, text.length);
  if (text.capacity) __rust_dealloc(text.start, text.capacity, 1);
  return failed;
}
