// Counts the bytes that the program asks of malloc.
#include <stddef.h>

size_t allocated;
void *__libc_malloc(size_t);

void *malloc(size_t size) {
  allocated += size;
  return __libc_malloc(size);
}
