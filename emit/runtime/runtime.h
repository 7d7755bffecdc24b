// What the files of the runtime share. They are linked into each output as IR.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Emitted code and the rules know a function by this name, which no C program can have.
#define NAMED(name) __asm__("gradalog." name)
#define RUNTIME(name) NAMED(name) __attribute__((nothrow))
#define DEFINE(name, ...) __VA_ARGS__ RUNTIME(name); __VA_ARGS__  // goes before a body
#define INLINE __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((noinline, cold))
#define FRESH __attribute__((malloc))  // The result aliases nothing.

#define NO_ROOM_FOR_SHADOW "gradalog: out of memory for a shadow\n"

typedef struct Tape Tape;
typedef void Action(void *block, void *detail);

// These are in tape.c.
COLD void say(const char *message) RUNTIME("say");
INLINE void stop_if(bool condition, const char *message) RUNTIME("stop_if");
INLINE void *allocate(Tape *tape, size_t size, size_t alignment) RUNTIME("tape.allocate");
NOINLINE void *take(Tape *tape, size_t size) RUNTIME("tape.take");
void defer(void *block, Tape *tape, Action *action, void *detail) RUNTIME("defer");

#define MIN(a, b) __builtin_elementwise_min((size_t)(a), (size_t)(b))
#define MAX(a, b) __builtin_elementwise_max((size_t)(a), (size_t)(b))

// These do not wrap round, so a size that is too large stays too large.
#define SATURATED_SUM(a, b) __builtin_elementwise_add_sat((size_t)(a), (size_t)(b))
#define SATURATED_DIFFERENCE(a, b) __builtin_elementwise_sub_sat((size_t)(a), (size_t)(b))

// For the threads of a team. None waits long for a lock, unless its holder has lost the processor.
int sched_yield(void);

enum { PAUSES = 200 };  // before a thread gives its processor up

static inline void wait_a_little(unsigned *tries) {
  if (++*tries > PAUSES) sched_yield();
#ifdef __x86_64__
  __asm__ volatile("pause");
#endif
}

static inline void take_lock(bool *lock) {
  for (unsigned tries = 0; __atomic_exchange_n(lock, true, __ATOMIC_ACQUIRE);)
    while (__atomic_load_n(lock, __ATOMIC_RELAXED)) wait_a_little(&tries);
}

static inline void drop_lock(bool *lock) { __atomic_store_n(lock, false, __ATOMIC_RELEASE); }
