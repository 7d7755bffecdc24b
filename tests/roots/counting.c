// Counts the bytes that the program asks glibc for, and the most that it holds at once.
#include <malloc.h>
#include <string.h>

void *__libc_memalign(size_t, size_t), __libc_free(void *);
size_t bytes_held, most_bytes_held;

// A block's size is kept before it, since the usable size depends on what was freed earlier.
void *aligned_alloc(size_t alignment, size_t size) {
  size_t *block = (size_t *)__libc_memalign(64, size + 64) + 8;
  bytes_held += block[-1] = size;
  if (bytes_held > most_bytes_held) most_bytes_held = bytes_held;
  return block;
}

void *malloc(size_t size) { return aligned_alloc(64, size); }
void *calloc(size_t count, size_t size) {
  return memset(aligned_alloc(64, count * size), 0, count * size);
}

void free(void *block) {
  if (!block) return;
  bytes_held -= ((size_t *)block)[-1];
  __libc_free((size_t *)block - 8);
}
