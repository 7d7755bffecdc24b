// A second stack for each thread, on which a recursion goes on once half of the thread's own is used.
// It is 32 times as large and at least 64 MiB, so `malloc` maps it by itself. It is touched only as
// far as it is needed, ends in a guard, and is freed as the thread ends.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime.h"

enum { LEAST_SIZE = 64 << 20, GUARD = 64 << 10 };

// The lower half of the thread's stack. Before it is known, it is all of memory.
_Thread_local void *half_start NAMED("deep.start");
_Thread_local size_t half_size NAMED("deep.size") = SIZE_MAX;

_Thread_local char *second_top NAMED("deep.top");
pthread_key_t key NAMED("deep.key");
pthread_once_t once NAMED("deep.once") = PTHREAD_ONCE_INIT;

void *stack_pointer(void) __asm__("llvm.stacksave.p0");
void set_stack_pointer(void *pointer) __asm__("llvm.stackrestore.p0");

void run(void (*action)(void *), void *record) NAMED("deep.run");  // Exceptions pass through it.

DEFINE("deep.is_near", INLINE bool is_near(void)) {
  return (uintptr_t)stack_pointer() - (uintptr_t)half_start < half_size;
}

DEFINE("deep.make_key", void make_key(void)) { pthread_key_create(&key, free); }

DEFINE("deep.measure", void measure(void)) {
  pthread_attr_t attributes[2];  // The output may be for a processor where one is larger than here.
  half_size = 0;
  if (pthread_getattr_np(pthread_self(), attributes)) return;
  pthread_attr_getstack(attributes, &half_start, &half_size);
  pthread_attr_destroy(attributes);
  half_size /= 2;
}

// The top of the second stack, or null if the call is to stay on the first.
DEFINE("deep.find", NOINLINE char *find(void)) {
  if (half_size == SIZE_MAX) {
    measure();
    return NULL;
  }
  if (second_top) return second_top;
  size_t size = MAX(64 * half_size, LEAST_SIZE);
  char *block = malloc(size);
  if (!block) {
    half_size = 0;
    return NULL;
  }
  pthread_once(&once, make_key);
  pthread_setspecific(key, block);
  mprotect(__builtin_align_down(block + GUARD, GUARD), GUARD, PROT_NONE);
  return second_top = block + size;
}

// Calls `action(record)`, on the second stack if the end of the first is near. The alloca of no fixed
// size makes the function find its own variables by the frame pointer.
__attribute__((optnone)) void run(void (*action)(void *), void *record) {
  char *top = find(), *own = stack_pointer();
  set_stack_pointer(top ? top : own);
  (void)__builtin_alloca(!top);
  action(record);
  set_stack_pointer(own);
}
