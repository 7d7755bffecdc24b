// The derivative of a fixed-point iteration, by passes of two iterations each.
//
// Passes run until one would have ended the loop. One more runs at the solution: the reverse sweep
// goes back through that until the state's adjoints have died away, and forward mode repeats it
// until its tangents have converged. The state is then set back to where it was before the pass
// that ended, so the loop itself takes its last steps, and gives the values that it always gives.
//
// The state is whatever the passes write. It is marked byte by byte, in pages found by address.
#include <string.h>

#include "fixed_iteration.h"
#include "tape.h"

enum { PAGE = 256, CACHED = 64, MOST_TRIES = 4 };
enum Role { BYTES, COUNTER, INDEX, ANCHOR, DERIVATIVE };
enum Reason { BY_LIMIT = 1, BY_TOLERANCE = 2 };
enum Copy { BEFORE_END, SOLUTION };

typedef struct Page {
  struct Page *children[2], *older;  // in a trie by hash, and in a list
  unsigned char *start, marks[PAGE], copies[2][PAGE];
  unsigned char kinds[PAGE / 4];  // of the aligned floats that have derivatives
} Page;

typedef struct Solver {
  struct Solver *outer;
  Tape *tape;
  const char *origin;
  bool is_reversed, is_nested;
  uint8_t reasons;  // for which the loop would have ended
  enum Phase phase;
  int64_t passes, tries, unfreed;
  uint64_t required, renewed;  // sets of memories
  Iteration *iteration;
  Page *trie, *newest, *cached[CACHED];
  Tape tape_mark;
} Solver;

// Outside a derivative, a pass does nothing.
DEFINE("fixed.period", INLINE int32_t period(void)) { return 0; }
DEFINE("fixed.more", INLINE bool more(void)) { return false; }
DEFINE("fixed.enters", INLINE bool enters(void)) { return false; }
DEFINE("fixed.ends", INLINE void ends(uint8_t reasons)) {}
DEFINE("fixed.mark", INLINE void mark(void)) {}

// The notes

NOINLINE static Page *find_page(Solver *solver, unsigned char *start) {
  Page **link = &solver->trie;
  for (uint64_t hash = (uintptr_t)start / PAGE * 0x9e3779b97f4a7c15; *link; hash <<= 1) {
    if ((*link)->start == start) return *link;
    link = &(*link)->children[hash >> 63];
  }
  Page *page = allocate_tracked(solver->tape, sizeof *page, 8);
  *page = (Page){.older = solver->newest, .start = start};
  return *link = solver->newest = page;
}

INLINE static Page **cache_entry(Solver *solver, const void *place) {
  return &solver->cached[(uintptr_t)place / PAGE * 0x9e3779b97f4a7c15 >> 58];
}

INLINE static Page *page_of(Solver *solver, unsigned char *place) {
  unsigned char *start = place - (uintptr_t)place % PAGE;
  Page **cached = cache_entry(solver, place);
  if (!*cached || (*cached)->start != start) *cached = find_page(solver, start);
  return *cached;
}

INLINE static unsigned char *marks_of(Solver *solver, unsigned char *place) {
  return &page_of(solver, place)->marks[(uintptr_t)place % PAGE];
}

INLINE static uint64_t word_at(const unsigned char *bytes) {
  uint64_t word;
  return memcpy(&word, bytes, 8), word;
}

INLINE static uint64_t in_each_byte(unsigned char marks) { return marks * 0x0101010101010101u; }

static void mark_bytes(Solver *solver, unsigned char *place, size_t size, unsigned char marks) {
  while (size) {
    Page *page = page_of(solver, place);
    size_t at = (uintptr_t)place % PAGE, end = at + MIN(size, PAGE - at);
    size -= end - at, place += end - at;
    uint64_t all = in_each_byte(marks);
    while (at + 8 <= end && (word_at(page->marks + at) & all) == all) at += 8;
    for (; at < end; page->marks[at++] |= marks)
      if (marks & ~page->marks[at] & WRITTEN)
        page->copies[BEFORE_END][at] = page->copies[SOLUTION][at] = page->start[at];
  }
}

INLINE static bool takes_notes(const Solver *solver) {
  return solver && solver->phase <= AT_SOLUTION;
}

DEFINE("fixed.is_noting", INLINE bool is_noting(Tape *tape)) {
  return takes_notes(tape->solver);
}

INLINE static unsigned char kind_of(size_t size) {
  return size == 4 ? FLOAT : size == 8 ? DOUBLE : LONG_DOUBLE;
}

// What an inner solver's pass writes is also state of those around it, unless it was born inside.
NOINLINE static void add_note(Solver *solver, void *owner, void *place, size_t size,
                              enum Role role) {
  for (; takes_notes(solver) && !(*marks_of(solver, owner) & BORN); solver = solver->outer) {
    if (role == DERIVATIVE) {
      unsigned char *marks = marks_of(solver, place);
      *marks = (*marks & ~LONG_DOUBLE) | kind_of(size) | RECENT;
      if (solver->phase < AT_SOLUTION && (uintptr_t)owner % size == 0)
        page_of(solver, owner)->kinds[(uintptr_t)owner % PAGE / 4] = kind_of(size);
    } else {
      unsigned char more = role == ANCHOR ? ANCHORS : role == INDEX ? STEERS : 0;
      mark_bytes(solver, place, size, WRITTEN | (role == COUNTER ? COUNTS : more));
    }
  }
}

// Most writes are of a float that the last pass wrote too. Errs towards false.
INLINE static bool is_noted(Solver *solver, unsigned char *place, size_t size, enum Role role) {
  const Page *page = *cache_entry(solver, place);
  size_t at = (uintptr_t)place % PAGE;
  if (!page || page->start != place - at) return false;
  if (role == DERIVATIVE)
    return (page->marks[at] & (RECENT | LONG_DOUBLE)) == (RECENT | kind_of(size));
  if (role != BYTES || size > 8 || at + 8 > PAGE) return false;
  uint64_t all = in_each_byte(WRITTEN) >> (64 - 8 * size);
  return (word_at(page->marks + at) & all) == all;
}

// Before a write to `owner`. `place` is there or in its shadow, and is null for a missing shadow.
DEFINE("fixed.note",
       INLINE void note(Tape *tape, void *owner, void *place, size_t size, uint8_t role)) {
  if (is_noting(tape) && place && size && !is_noted(tape->solver, place, size, role))
    add_note(tape->solver, owner, place, size, role);
}

DEFINE("fixed.ended", INLINE void ended(Tape *tape, uint8_t reasons)) {
  tape->solver->reasons |= reasons;
}

DEFINE("fixed.renewed", INLINE void renewed(Tape *tape, uint64_t memories)) {
  for (Solver *solver = tape->solver; solver; solver = solver->outer)
    solver->renewed |= memories;
}

// Older memory is never freed, so bytes that were born once stay so.
DEFINE("fixed.born", NOINLINE void born(Tape *tape, void *block, size_t size, bool must_go)) {
  Solver *solver = tape->solver;
  if (!takes_notes(solver) || !block) return;
  mark_bytes(solver, block, size, BORN);
  *marks_of(solver, block) |= must_go ? BORN | UNFREED : 0;
  solver->unfreed += must_go;
}

#define MOVES_ITS_MEMORY                                                                     \
  "its memory must stay in one place; allocate the state and the work arrays before the loop, " \
  "and update them in place"

DEFINE("fixed.freed", NOINLINE void freed(Tape *tape, void *block)) {
  Solver *solver = tape->solver;
  if (!takes_notes(solver) || !block) return;
  unsigned char *marks = marks_of(solver, block);
  if (!(*marks & BORN)) stop(solver->origin, "it frees older memory, but " MOVES_ITS_MEMORY);
  solver->unfreed -= !!(*marks & UNFREED);
  *marks &= ~UNFREED;
}

// The state

// Bytes that are not marked may be another thread's.
NOINLINE static void copy_state(Solver *solver, enum Copy which, bool restores) {
  for (Page *page = solver->newest; page; page = page->older) {
    unsigned char *to = restores ? page->start : page->copies[which];
    unsigned char *from = restores ? page->copies[which] : page->start;
    for (size_t word = 0; word < PAGE; word += 8) {
      uint64_t written = word_at(page->marks + word) & in_each_byte(WRITTEN);
      if (written == in_each_byte(WRITTEN)) memcpy(to + word, from + word, 8);
      else if (written)
        for (size_t at = word; at < word + 8; at++)
          if (page->marks[at] & WRITTEN) to[at] = from[at];
    }
  }
}

// Whether the bytes that have all these marks are as in the copy.
static bool is_unchanged(const Solver *solver, unsigned char marks, enum Copy since) {
  for (Page *page = solver->newest; page; page = page->older)
    for (size_t at = 0; at < PAGE; at++)
      if ((page->marks[at] & marks) == marks && page->start[at] != page->copies[since][at])
        return false;
  return true;
}

// If the start is in other memory than the later iterates, it has no part in their derivative. The
// loop must then end from the solution, and only its counters go back.
static void set_back(Solver *solver) {
  if (is_unchanged(solver, ANCHORS, BEFORE_END)) return copy_state(solver, BEFORE_END, true);
  for (Page *page = solver->newest; page; page = page->older)
    for (size_t at = 0; at < PAGE; at++)
      if ((page->marks[at] & (WRITTEN | ANCHORS)) == (WRITTEN | COUNTS))
        page->copies[SOLUTION][at] = page->copies[BEFORE_END][at];
  copy_state(solver, SOLUTION, true);
}

// Before each pass that takes notes.
static void begin_pass(Solver *solver, enum Phase phase) {
  solver->phase = phase;
  solver->renewed = 0;
  copy_state(solver, phase == AT_SOLUTION ? SOLUTION : BEFORE_END, false);
  if (phase == AT_SOLUTION)
    for (Page *page = solver->newest; page; page = page->older)
      for (size_t at = 0; at < PAGE; at++) page->marks[at] &= ~RECENT;
}

static size_t list_derivatives(const Solver *solver, Derivative *list) {
  size_t count = 0;
  for (Page *page = solver->newest; page; page = page->older)
    for (size_t at = 0; at < PAGE; at++) {
      unsigned char marks = page->marks[at];
      if (!(marks & LONG_DOUBLE)) continue;
      if (list) list[count] = (Derivative){page->start + at, 0, marks};
      count++;
    }
  return count;
}

// How far the pass at the solution has moved the state, as a part of its size. A loop that meets a
// tolerance of its own is trusted, and one inside another need only converge when that has.
static double last_step(const Solver *solver) {
  if (solver->reasons & BY_TOLERANCE) return 0;
  for (const Solver *outer = solver->outer; outer; outer = outer->outer)
    if (outer->phase < AT_SOLUTION) return 0;
  double step = 0, size = 0;
  for (Page *page = solver->newest; page; page = page->older)
    for (size_t at = 0; at < PAGE; at += 4) {
      unsigned char kind = page->kinds[at / 4];
      if (!kind || !(page->marks[at] & WRITTEN)) continue;
      double now = float_at(page->start + at, kind);
      step = __builtin_fmax(step, __builtin_fabs(now - float_at(page->copies[SOLUTION] + at, kind)));
      size = __builtin_fmax(size, __builtin_fabs(now));
    }
  return step / (size + TOLERANCE);
}

static Iteration *new_iteration(Solver *solver) {
  size_t count = list_derivatives(solver, NULL);
  size_t size = sizeof(Iteration) + count * sizeof(Derivative);
  Tape *tape = solver->tape;
  Iteration *iteration = solver->is_reversed ? take(tape, size) : allocate_tracked(tape, size, 8);
  *iteration = (Iteration){solver->origin, SETTLING, solver->is_nested, .count = count};
  iteration->step = last_step(solver);
  // A change may have to cross the whole state before anything gets smaller.
  iteration->patience = 2000 + 2 * solver->passes + MIN(count, 10000);
  list_derivatives(solver, iteration->derivatives);
  FOR_EACH(each, iteration)
    iteration->is_single |= (each->marks & LONG_DOUBLE) == FLOAT;
  return iteration;
}

// The passes of the forward sweep

DEFINE("fixed.open", NOINLINE void open_solver(Tape *tape, const char *origin, uint64_t required,
                                               bool is_reversed, bool is_nested)) {
  Solver *solver = allocate_tracked(tape, sizeof *solver, 8);
  *solver = (Solver){tape->solver, tape, origin, is_reversed, is_nested, .required = required};
  solver->tape_mark = *tape;
  tape->solver = solver;
}

static bool goes_on(Solver *solver) {
  if (solver->unfreed)
    stop(solver->origin, "it keeps memory that it allocates, but " MOVES_ITS_MEMORY);
  if (solver->phase < AT_SOLUTION) {
    solver->passes++;
    begin_pass(solver, solver->reasons ? AT_SOLUTION : APPROACHING);
    return true;
  }
  if (solver->phase == AT_SOLUTION) {
    if (!is_unchanged(solver, STEERS, SOLUTION)) {
      if (++solver->tries == MOST_TRIES)
        stop(solver->origin, "its addresses do not repeat after two iterations; update the state "
                             "in place, or swap two buffers");
      begin_pass(solver, AT_SOLUTION);
      return true;
    }
    if (solver->required & ~solver->renewed) stop(solver->origin, LEFT_OUT);
    solver->iteration = new_iteration(solver);
    if (solver->is_reversed) return false;
    solver->phase = REPEATING;
    start_probe(solver->iteration);
  }
  copy_state(solver, SOLUTION, true);
  return repeats(solver->iteration);
}

// Whether to run another pass. A further derivative may still need the last one's tape.
DEFINE("fixed.next", NOINLINE bool next_pass(Tape *tape)) {
  Solver *solver = tape->solver;
  if (!goes_on(solver)) return false;
  if (!solver->is_nested) rewind_tape(tape, &solver->tape_mark);
  return true;
}

DEFINE("fixed.close", NOINLINE Iteration *close_solver(Tape *tape)) {
  Solver *solver = tape->solver;
  Iteration *iteration = solver->is_reversed ? solver->iteration : NULL;
  set_back(solver);
  for (Page *page; (page = solver->newest); free_tracked(page)) solver->newest = page->older;
  if (!iteration) free_tracked(solver->iteration);
  tape->solver = solver->outer;
  free_tracked(solver);
  return iteration;
}
