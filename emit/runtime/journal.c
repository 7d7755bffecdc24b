// The journal of a speculative run: the bytes that it has overwritten, as a list on a tape.
#include <string.h>

#include "runtime.h"

// Elements of `size` bytes from `first` to `last`, in steps that are positive.
typedef struct Run { char *first, *last; size_t step; } Run;

typedef struct Note {
  struct Note *before, *below[2];  // The notes of loops also form a tree, by the bits of a hash.
  Run run;
  size_t size;
  char bytes[];
} Note;

typedef struct Journal { Note *last, *root; } Journal;

static INLINE size_t count_of(Run run) { return (run.last - run.first) / run.step + 1; }

DEFINE("journal.note", INLINE void add_note(Tape *tape, Journal *journal, char *place, size_t size)) {
  Note *note = allocate(tape, SATURATED_SUM(size, sizeof *note), 8);
  *note = (Note){.before = journal->last, .run = {place, place, 1}, .size = size};
  memcpy(note->bytes, place, size);
  journal->last = note;
}

// Unless the same run has been noted before.
static void add_run(Tape *tape, Journal *journal, Run run, size_t size) {
  uint64_t hash = ((uintptr_t)run.first + 31 * (uintptr_t)run.last) * 0x9e3779b97f4a7c15;
  Note **link = &journal->root;
  for (Note *note; (note = *link); link = &note->below[hash >> 63], hash <<= 1)
    if (note->run.first == run.first && note->run.last == run.last && note->run.step == run.step &&
        note->size == size)
      return;
  size_t count = count_of(run);
  Note *note = take(tape, count * size + sizeof *note);
  *note = (Note){.before = journal->last, .run = run, .size = size};
  journal->last = *link = note;
  if (run.step == size) return (void)memcpy(note->bytes, run.first, count * size);
#pragma clang loop unroll(disable) vectorize(disable)
  for (size_t i = 0; i < count; i++) {
    char *from = run.first + i * run.step, *to = note->bytes + i * size;
    size == 8 ? memcpy(to, from, 8) : memcpy(to, from, 4);
  }
}

static INLINE bool in_step(Run run, Run other) {
  return run.step == other.step && (run.first - other.first) % (ptrdiff_t)run.step == 0;
}

DEFINE("journal.extend", NOINLINE void extend(Tape *tape, Journal *journal, Run *known, char *first,
                                              char *last, size_t step, size_t size)) {
  Run run = {first, last, step}, old = *known;
  if (!in_step(run, old) || first > old.last + step || last + step < old.first) {
    add_run(tape, journal, *known = run, size);
    return;
  }
  if (first < old.first)
    add_run(tape, journal, (Run){known->first = first, old.first - step, step}, size);
  if (last > old.last)
    add_run(tape, journal, (Run){old.last + step, known->last = last, step}, size);
}

// Notes the floats that one store is about to write in a loop. `known` starts as zeros, and is a run
// of that store's which the journal has.
DEFINE("journal.note_run", INLINE void note_run(Tape *tape, Journal *journal, Run *known, char *start,
                                                ptrdiff_t step, size_t last, size_t size)) {
  char *end = start + step * last;
  Run run = step < 0 ? (Run){end, start, -step} : (Run){start, end, step ? step : size};
  bool is_known = run.first >= known->first && run.last <= known->last &&
                  (known->step == size || in_step(run, *known));
  if (__builtin_expect(!is_known, 0))
    extend(tape, journal, known, run.first, run.last, run.step, size);
}

// From the last note to the first, so that a place that was written twice gets its oldest bytes.
DEFINE("journal.take_back", COLD void take_back(const Journal *journal)) {
  for (Note *note = journal->last; note; note = note->before)
    for (size_t i = 0, count = count_of(note->run); i < count; i++)
      memcpy(note->run.first + i * note->run.step, note->bytes + i * note->size, note->size);
}
