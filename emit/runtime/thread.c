// Large thread-local shadows. Ordinary ones take their room from each thread's stack.
#include <stdlib.h>

#include "runtime.h"

int __cxa_thread_atexit_impl(void (*action)(void *), void *argument, const void *library);

static const char no_room[] = NO_ROOM_FOR_SHADOW;

static void release(void *slot) {
  free(*(void **)slot);
  *(void **)slot = NULL;
}

COLD static void make(void **slot, size_t size, size_t alignment) {
  *slot = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
  stop_if(!*slot, no_room);
  __cxa_thread_atexit_impl(release, slot, no_room);
}

DEFINE("thread.block", void *thread_block(void **slot, size_t size, size_t alignment)) {
  if (!*slot) make(slot, size, alignment);
  return *slot;
}
