// The tape: an arena that hands out memory by bumping a pointer and takes it all back at once.
//
// A tape starts in a small buffer, mostly on the stack, and goes on in chunks. It keeps its spare
// chunks in the order in which it last used them. A closed tape gives them to a pool, so the next
// call finds its pages mapped. Threads share the pool through atomics.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape.h"

#define NO_ROOM_FOR_TAPE "gradalog: out of memory for the tape\n"

enum { FIRST_CHUNK = 64 << 10, LARGEST_USUAL_CHUNK = 16 << 20 };
enum { POOL_LISTS = 4, BYTES_PER_LIST = 512 << 20 };

Chunk *pool[POOL_LISTS] NAMED("chunks");

// It keeps to ISO C, whose names no program may use for something else.
void say(const char *message) {
  fputs(message, stderr);
  fflush(stderr);
}

void stop_if(bool condition, const char *message) {
  if (!condition) return;
  say(message);
  abort();
}

DEFINE("foreign", INLINE void *foreign(void *pointer)) { return pointer; }
DEFINE("foreign_text", INLINE void *foreign_text(void *pointer)) { return pointer; }

// Moves on to the first spare chunk that is large enough, and frees those before it. A new chunk
// is twice as large as the last, up to a limit, or as large as it must be.
DEFINE("tape.grow", COLD char *grow(Tape *tape, size_t needed)) {
  size_t least = SATURATED_SUM(needed, sizeof(Chunk) + 8);
  Chunk *newest = tape->used, *chunk;
  for (size_t i = 0; !newest && !tape->spare && i < POOL_LISTS; i++)
    tape->spare = __atomic_exchange_n(&pool[i], NULL, __ATOMIC_ACQUIRE);
  while ((chunk = tape->spare)) {
    tape->spare = chunk->next;
    if (chunk->size >= least) break;
    free(chunk);
  }
  if (!chunk) {
    size_t usual = newest ? MIN(2 * newest->size, LARGEST_USUAL_CHUNK) : FIRST_CHUNK;
    size_t size = MAX(usual, least);
    chunk = malloc(size);
    stop_if(!chunk, NO_ROOM_FOR_TAPE);
    chunk->size = size;
  }
  chunk->next = newest;
  tape->used = chunk;
  tape->end = (char *)chunk + chunk->size;
  return (char *)(chunk + 1);
}

// `alignment` is a power of two.
void *allocate(Tape *tape, size_t size, size_t alignment) {
  size_t whole = SATURATED_SUM(size, 7) & -8;
  size_t largest_gap = SATURATED_DIFFERENCE(alignment, 8);
  size_t needed = SATURATED_SUM(whole, largest_gap);
  char *block = tape->next;
  size_t room = tape->end - block;
  if (__builtin_expect(needed >= room, 0)) block = grow(tape, needed);
  block += -(uintptr_t)block & largest_gap;
  tape->next = block + whole;
  return block;
}

// The same, for callers that are not worth the code.
void *take(Tape *tape, size_t size) { return allocate(tape, size, 8); }

DEFINE("tape.take_once", INLINE void *take_once(Tape *tape, size_t size, void *block)) {
  return !block ? take(tape, size) : block;
}

void defer(void *block, Tape *tape, Action *action, void *detail) {
  if (!block) return;
  Deferred *call = allocate(tape, sizeof *call, 8);
  *call = (Deferred){.action = action, .block = block, .detail = detail};
  *tape->last = call;
  tape->last = &call->next;
}

// Takes back all that came after `mark`, a copy of the tape's first fields, and makes the calls
// that were deferred since, in their order. Never inlined: no access to the tape may move across it.
void rewind_tape(Tape *tape, const Tape *mark) {
  for (Deferred *call = *mark->last; call; call = call->next)
    call->action(call->block, call->detail);
  while (tape->used != mark->used) {
    Chunk *chunk = tape->used;
    tape->used = chunk->next;
    chunk->next = tape->spare;
    tape->spare = chunk;
  }
  tape->next = mark->next;
  tape->end = mark->end;
  tape->last = mark->last;
  *tape->last = NULL;
}

// Frees the chunks of a list that do not fit within `budget` bytes.
DEFINE("tape.trim", NOINLINE void trim(Chunk **list, size_t budget)) {
  for (Chunk *chunk; (chunk = *list);) {
    if (chunk->size <= budget) {
      budget -= chunk->size;
      list = &chunk->next;
    } else {
      *list = chunk->next;
      free(chunk);
    }
  }
}

// A block of the heap that can be freed by itself, and is freed with the tape at the latest.
void *allocate_tracked(Tape *tape, size_t size, size_t alignment) {
  alignment = MAX(alignment, 16);
  size_t more = sizeof(Tracked) + alignment - 1;
  char *start = malloc(SATURATED_SUM(size, more));
  stop_if(!start, NO_ROOM_FOR_SHADOW);
  Tracked *header = (Tracked *)__builtin_align_down(start + more, alignment) - 1;
  tape = tape->leader ?: tape;
  if (tape->helper) take_lock(&tape->is_locked);
  *header = (Tracked){tape->tracked, &tape->tracked, start, size, tape};
  tape->tracked = header;
  if (header->next) header->next->link = &header->next;
  drop_lock(&tape->is_locked);
  return header + 1;
}

void free_tracked(void *block) {
  if (!block) return;
  Tape *tape = ((Tracked *)block)[-1].owner;
  if (tape->helper) take_lock(&tape->is_locked);
  Tracked header = ((Tracked *)block)[-1];
  *header.link = header.next;
  if (header.next) header.next->link = header.link;
  drop_lock(&tape->is_locked);
  free(header.start);
}

DEFINE("tracked.size", NOINLINE size_t size_of_tracked(void *block)) {
  return block ? ((Tracked *)block)[-1].size : 0;
}

// `tape` has `size` bytes, which begin with its own fields.
DEFINE("tape.open", INLINE void open_tape(Tape *tape, size_t size)) {
  *tape = (Tape){.next = (char *)(tape + 1), .end = (char *)tape + size, .last = &tape->first};
}

// A mark that lies on the tape itself, which keeps it out of a further derivative's sight.
DEFINE("tape.mark", INLINE Tape *mark_tape(Tape *tape)) {
  Tape before = *tape;
  return memcpy(allocate(tape, offsetof(Tape, tracked), 8), &before, offsetof(Tape, tracked));
}

// Makes the deferred calls, frees the tracked blocks that are left, and gives the pool the chunks.
DEFINE("tape.empty", NOINLINE void empty(Tape *tape)) {
  rewind_tape(tape, &(Tape){.last = &tape->first});
  if (tape->helper) empty(tape->helper);
  while (tape->tracked) free_tracked(tape->tracked + 1);
  trim(&tape->spare, BYTES_PER_LIST);
  Chunk *none = NULL;
  for (size_t i = 0; tape->spare && i < POOL_LISTS; i++, none = NULL)
    if (__atomic_compare_exchange_n(&pool[i], &none, tape->spare, 0, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED))
      tape->spare = NULL;
  trim(&tape->spare, 0);
  free(tape->block);
}

// A tape that never left its first buffer has nothing to give back. That buffer may be used anew,
// so no access to it may move across this.
DEFINE("tape.close", INLINE void close_tape(Tape *tape)) {
  __asm__ volatile("" : : "r"(tape) : "memory");
  uintptr_t held = (uintptr_t)tape->used | (uintptr_t)tape->spare | (uintptr_t)tape->first |
                   (uintptr_t)tape->tracked | (uintptr_t)tape->block | (uintptr_t)tape->helper;
  if (__builtin_expect(held != 0, 0)) empty(tape);
}

// A tape that outlives the call that makes it.
Tape *create_tape(void) {
  Tape *tape = malloc(HEAP_BUFFER);
  stop_if(!tape, NO_ROOM_FOR_TAPE);
  open_tape(tape, HEAP_BUFFER);
  return tape->block = tape;
}

void release_tape(Tape *tape) { close_tape(tape); }
