// Notes which bytes a derivative reaches by each way, and stops it if two that clash have met.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape.h"

// What is known of a range when compiling. It clashes with those whose `kind` is in `clashes`.
typedef struct { uint64_t kind, clashes, stride, size; const char *place; } Use;

// All zeros are an empty one, so the least address is kept as its complement. Where `step` is not
// zero, the range is made of runs that far apart, of at most `width` bytes.
typedef struct { uintptr_t not_start, end, base, step, width; } Range;

// With a stride of zero it is one run.
typedef struct { uintptr_t start, end, stride, width; const Use *use; } Closed;

typedef struct {
  Tape *tape;
  const Use *uses;
  Closed *closed;
  size_t count, capacity, ranges;
  bool is_locked;
  Range open[];
} Notes;

static uintptr_t gcd(uintptr_t a, uintptr_t b) {
  for (uintptr_t rest; b; a = b, b = rest) rest = a % b;
  return a;
}

static uintptr_t distance(uintptr_t a, uintptr_t b) { return a > b ? a - b : b - a; }

static Closed closed(const Notes *notes, size_t index) {
  const Range *open = &notes->open[index];
  const Use *use = &notes->uses[index];
  uintptr_t start = ~open->not_start, stride = open->step ? open->step : use->stride;
  uintptr_t width = open->width > use->size ? open->width : use->size;
  if (stride <= width) stride = 0, width = open->end - start;
  return (Closed){start, open->end, stride, width, use};
}

static int by_start(const void *left, const void *right) {
  const Closed *a = left, *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  return (a->use > b->use) - (a->use < b->use);
}

// Loops come back to the same blocks, so most of a full list repeats itself.
static void sort_and_merge(Notes *notes) {
  if (notes->count < 2) return;
  qsort(notes->closed, notes->count, sizeof(Closed), by_start);
  Closed *last = notes->closed;
  for (Closed *each = last + 1; each != notes->closed + notes->count; each++) {
    if (each->start != last->start || each->use != last->use) *++last = *each;
    if (each->end > last->end) last->end = each->end;
    if (each->width > last->width) last->width = each->width;
    last->stride = gcd(last->stride, each->stride);
  }
  notes->count = last + 1 - notes->closed;
}

static void append(Notes *notes, Closed range) {
  if (notes->count == notes->capacity) {
    sort_and_merge(notes);
    if (2 * notes->count >= notes->capacity) {
      notes->capacity = notes->capacity ? 4 * notes->capacity : 32;
      Closed *larger = take(notes->tape, notes->capacity * sizeof(Closed));
      if (notes->count) memcpy(larger, notes->closed, notes->count * sizeof(Closed));
      notes->closed = larger;
    }
  }
  notes->closed[notes->count++] = range;
}

NOINLINE static void close_range(Notes *notes, size_t index) {
  if (notes->open[index].end) append(notes, closed(notes, index));
  notes->open[index] = (Range){0};
}

DEFINE("overlap.open",
       INLINE void open_notes(Notes *notes, const Use *uses, size_t count, Tape *tape)) {
  memset(notes, 0, sizeof *notes + count * sizeof(Range));
  notes->tape = tape, notes->uses = uses, notes->ranges = count;
}

DEFINE("overlap.note", INLINE void note(Notes *notes, size_t index, uintptr_t start, size_t size)) {
  Range *open = &notes->open[index];
  uintptr_t not_start = size ? ~start : 0, end = size ? start + size : 0;
  open->not_start = not_start > open->not_start ? not_start : open->not_start;
  open->end = end > open->end ? end : open->end;
}

// Goes before a note of an address that may be in another block than the last one was.
DEFINE("overlap.note_in_block",
       INLINE void note_in_block(Notes *notes, size_t index, uintptr_t base)) {
  if (__builtin_expect(base == notes->open[index].base, 1)) return;
  close_range(notes, index);
  notes->open[index].base = base;
}

// Goes before a note of a nest of loops that starts at `first`, once for each loop.
DEFINE("overlap.note_step",
       INLINE void note_step(Notes *notes, size_t index, uintptr_t first, uintptr_t step,
                             uintptr_t width)) {
  Range *open = &notes->open[index];
  if (open->step && open->step <= open->width) return;
  uintptr_t moved = open->end ? distance(first, ~open->not_start) : 0;
  open->step = gcd(gcd(open->step, step), moved);
  if (width > open->width) open->width = width;
}

// While a team runs, its first thread's notes wait aside, and each member adds its own to them.

static size_t bytes_of(const Notes *notes) { return sizeof *notes + notes->ranges * sizeof(Range); }

DEFINE("overlap.park", NOINLINE Notes *park(Notes *notes)) {
  Notes *parked = malloc(bytes_of(notes));
  stop_if(!parked, NO_ROOM_FOR_SHADOW);
  return memcpy(parked, notes, bytes_of(notes));
}

DEFINE("overlap.unpark", NOINLINE void unpark(Notes *notes, Notes *parked)) {
  memcpy(notes, parked, bytes_of(parked));
  free(parked);
}

DEFINE("overlap.join", NOINLINE void join(Notes *notes, Notes *parked)) {
  open_notes(notes, parked->uses, parked->ranges, create_tape());
}

DEFINE("overlap.leave", NOINLINE void leave(Notes *notes, Notes *parked)) {
  for (size_t index = 0; index < notes->ranges; index++) close_range(notes, index);
  take_lock(&parked->is_locked);
  for (size_t index = 0; index < notes->count; index++) append(parked, notes->closed[index]);
  drop_lock(&parked->is_locked);
  release_tape(notes->tape);
}

static bool meet(const Closed *a, const Closed *b) {
  if (!(a->use->kind & b->use->clashes) || a->start >= b->end || b->start >= a->end) return false;
  uintptr_t period = gcd(a->stride, b->stride);
  if (!period) return true;
  uintptr_t ahead = (b->start % period + period - a->start % period) % period;
  return ahead < a->width || period - ahead < b->width;
}

COLD static void report(const Use *one, const Use *other) {
  static _Thread_local char message[1024];
  snprintf(message, sizeof message,
           "gradalog: %.300s: the memory that is used here is also used at %.300s, by a way that "
           "does not share its shadow; use it only through arguments, and give all of those "
           "enzyme_dup and the same shadow\n",
           one->place, other->place);
  stop_if(true, message);
}

NOINLINE static void check_all(Notes *notes, size_t count) {
  for (size_t index = 0; index < count; index++) close_range(notes, index);
  sort_and_merge(notes);
  for (Closed *a = notes->closed, *end = a + notes->count; a != end; a++)
    for (Closed *b = a + 1; b != end && b->start < a->end; b++)
      if (meet(a, b)) report(a->use, b->use);
}

DEFINE("overlap.check", void check(Notes *notes, size_t count)) {
  if (notes->count || count > 16) return check_all(notes, count);
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < i; j++) {
      Closed a = closed(notes, i), b = closed(notes, j);
      if (meet(&a, &b)) report(a.use, b.use);
    }
}
