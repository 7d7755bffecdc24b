// The derivative of a fixed-point iteration, by passes of two iterations each.
//
// Passes run until one would have ended the loop. One more runs at the solution: the reverse sweep
// goes back through that until the state's adjoints have died away, and forward mode repeats it
// until its tangents have converged. The state is then set back to where it was before the pass
// that ended, so the loop itself takes its last steps, and gives the values that it always gives.
//
// The state is whatever the passes write. It is marked byte by byte, in pages found by address.
#include <stdio.h>
#include <string.h>

#include "tape.h"

enum { PAGE = 256, CACHED = 64, MOST_TRIES = 4 };
enum Role { BYTES, COUNTER, INDEX, ANCHOR, DERIVATIVE };
enum Mark {
  WRITTEN = 1,
  STEERS = 2,    // of an address or an index
  BORN = 4,      // the byte has been allocated in a pass, so it is no state
  UNFREED = 128,  // a block starts here that the pass is yet to free
  FLOAT = 8, DOUBLE = 16, LONG_DOUBLE = FLOAT | DOUBLE,  // a derivative starts here
  RECENT = 32,   // that derivative was written in this pass
  COUNTS = 64,   // of a counter
  ANCHORS = STEERS | COUNTS,  // of one that says where the state is
};
enum Phase { STARTING, APPROACHING, AT_SOLUTION, SETTLING, PROBING, REPEATING };
enum Copy { BEFORE_END, SOLUTION };

typedef struct Page {
  struct Page *children[2], *older;  // in a trie by hash, and in a list
  unsigned char *start, marks[PAGE], copies[2][PAGE];
} Page;

typedef struct { void *place; double peak; unsigned char marks; } Derivative;

// A linear iteration on the derivatives of the state, which must forget its start.
typedef struct {
  const char *origin;
  enum Phase phase;
  bool is_nested, is_single;
  int64_t patience, passes, idle;
  double least_size, least_ratio;
  size_t count;
  Derivative derivatives[];
} Iteration;

typedef struct Solver {
  struct Solver *outer;
  Tape *tape;
  const char *origin;
  bool is_reversed, is_nested, has_ended;
  enum Phase phase;
  int64_t passes, tries, unfreed;
  uint64_t required, renewed;  // sets of memories
  Iteration *iteration;
  Page *trie, *newest, *cached[CACHED];
  Tape tape_mark;
} Solver;

#define NOT_STATIONARY                                                                          \
  "; each iteration must apply the same contraction to all that the loop carries. For conjugate " \
  "gradients, bisection or a line search, give the solver a `root_finder` rule"

COLD static void stop(const char *origin, const char *cause) {
  char text[1024];
  snprintf(text, sizeof text, "gradalog: the fixed-point loop at %s: %s\n", origin, cause);
  stop_if(true, text);
}

// Outside a derivative, a pass does nothing.
DEFINE("fixed.period", INLINE int32_t period(void)) { return 0; }
DEFINE("fixed.more", INLINE bool more(void)) { return false; }
DEFINE("fixed.enters", INLINE bool enters(void)) { return false; }
DEFINE("fixed.ends", INLINE void ends(bool would_end)) {}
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

INLINE static Page *page_of(Solver *solver, unsigned char *place) {
  unsigned char *start = place - (uintptr_t)place % PAGE;
  Page **cached = &solver->cached[(uintptr_t)place / PAGE * 0x9e3779b97f4a7c15 >> 58];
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

// What an inner solver's pass writes is also state of those around it, unless it was born inside.
NOINLINE static void add_note(Solver *solver, void *owner, void *place, size_t size,
                              enum Role role) {
  unsigned char kind = size == 4 ? FLOAT : size == 8 ? DOUBLE : LONG_DOUBLE;
  for (; takes_notes(solver) && !(*marks_of(solver, owner) & BORN); solver = solver->outer) {
    if (role == DERIVATIVE) {
      unsigned char *marks = marks_of(solver, place);
      *marks = (*marks & ~LONG_DOUBLE) | kind | RECENT;
    } else {
      unsigned char more = role == ANCHOR ? ANCHORS : role == INDEX ? STEERS : 0;
      mark_bytes(solver, place, size, WRITTEN | (role == COUNTER ? COUNTS : more));
    }
  }
}

// Before a write to `owner`. `place` is there or in its shadow, and is null for a missing shadow.
DEFINE("fixed.note",
       INLINE void note(Tape *tape, void *owner, void *place, size_t size, uint8_t role)) {
  if (is_noting(tape) && place && size) add_note(tape->solver, owner, place, size, role);
}

DEFINE("fixed.ended", INLINE void ended(Tape *tape, bool would_end)) {
  tape->solver->has_ended |= would_end;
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

// The linear iteration

#define FOR_EACH(each, iteration) \
  for (Derivative *each = iteration->derivatives, *end = each + iteration->count; \
       each < end; each++)

typedef float Float __attribute__((aligned(1)));
typedef double Double __attribute__((aligned(1)));
typedef long double LongDouble __attribute__((aligned(1)));

INLINE static double size_of(const Derivative *each) {
  unsigned char kind = each->marks & LONG_DOUBLE;
  return __builtin_fabs(kind == DOUBLE  ? *(Double *)each->place
                        : kind == FLOAT ? *(Float *)each->place
                                        : (double)*(LongDouble *)each->place);
}

INLINE static void set(Derivative *each, double value) {
  unsigned char kind = each->marks & LONG_DOUBLE;
  if (kind == DOUBLE) *(Double *)each->place = value;
  else if (kind == FLOAT) *(Float *)each->place = value;
  else *(LongDouble *)each->place = value;
}

// Starts from numbers of this size that have no pattern, and so have a part in every direction.
static void restart(Iteration *iteration, enum Phase phase, double size) {
  uint64_t random = 0;
  FOR_EACH(each, iteration) {
    random = random * 6364136223846793005u + 1442695040888963407u;
    set(each, size * (0.5 + (random >> 11) * 0x1p-53));
    each->peak = 0;
  }
  iteration->phase = phase;
}

#define LEFT_OUT                                                                              \
  "an iteration at the solution does not write all that the others write, so the start would " \
  "count" NOT_STATIONARY

// Each derivative is held to its own greatest size, since their units differ. Nothing is
// subtracted, so rounding sets no floor.
static bool has_died_away(Iteration *iteration) {
  double size = 0, ratio = 0, least = iteration->is_single ? 0x1p-122 : 0x1p-1000;
  FOR_EACH(each, iteration) {
    double own = size_of(each);
    if (!(own <= __DBL_MAX__))
      stop(iteration->origin, "its derivative is not finite at the solution" NOT_STATIONARY);
    if (own <= least) continue;
    if (!(each->marks & RECENT)) stop(iteration->origin, LEFT_OUT);
    if (own > each->peak) each->peak = own;
    if (own > size) size = own;
    if (own > ratio * each->peak) ratio = own / each->peak;
  }
  if (ratio <= (iteration->is_single ? 0x1p-25 : 0x1p-54)) return true;
  bool is_first = !iteration->passes++, has_advanced = is_first;
  if (is_first || size < 0.99 * iteration->least_size)
    iteration->least_size = size, has_advanced = true;
  if (is_first || ratio < 0.99 * iteration->least_ratio)
    iteration->least_ratio = ratio, has_advanced = true;
  iteration->idle = has_advanced ? 0 : iteration->idle + 1;
  if (iteration->idle > iteration->patience)
    stop(iteration->origin, "its derivative does not converge" NOT_STATIONARY);
  return false;
}

static Iteration *new_iteration(Solver *solver) {
  size_t count = list_derivatives(solver, NULL);
  size_t size = sizeof(Iteration) + count * sizeof(Derivative);
  Tape *tape = solver->tape;
  Iteration *iteration = solver->is_reversed ? take(tape, size) : allocate_tracked(tape, size, 8);
  *iteration = (Iteration){solver->origin, SETTLING, solver->is_nested, .count = count};
  // A change may have to cross the whole state before anything gets smaller.
  iteration->patience = 2000 + 2 * solver->passes + MIN(count, 10000);
  list_derivatives(solver, iteration->derivatives);
  FOR_EACH(each, iteration)
    iteration->is_single |= (each->marks & LONG_DOUBLE) == FLOAT;
  return iteration;
}

// Forward mode first counts the passes in which a start is forgotten. Beside one so large, the
// true tangents are nothing.
static void start_probe(Iteration *iteration) {
  double largest = 1;
  FOR_EACH(each, iteration)
    if (size_of(each) > largest && size_of(each) <= __DBL_MAX__) largest = size_of(each);
  restart(iteration, PROBING, largest * (iteration->is_single ? 0x1p50 : 0x1p100));
}

// Then as many run from zero. A further derivative must forget that large start too.
static bool repeats(Iteration *iteration) {
  if (iteration->phase == PROBING) {
    if (!has_died_away(iteration)) return true;
    restart(iteration, REPEATING, 0);
    iteration->passes = (iteration->passes + 1) * (iteration->is_nested ? 5 : 1);
  }
  return iteration->passes-- > 0;
}

// Whether to go back through the pass once more. A further derivative of these adjoints may die
// away more slowly than they do, so for that a start too small to count is followed as well.
DEFINE("fixed.again", NOINLINE bool again(Iteration *iteration)) {
  if (iteration->phase == SETTLING) {
    if (!has_died_away(iteration)) return true;
    bool probes = iteration->is_nested;
    restart(iteration, PROBING, !probes ? 0 : iteration->is_single ? 0x1p-90 : 0x1p-600);
    iteration->passes = 0;
    if (probes) FOR_EACH(each, iteration) if (!(each->marks & RECENT)) set(each, 0);
  }
  if (iteration->is_nested && repeats(iteration)) return true;
  // The pass of a solver around this one is reversed many times.
  restart(iteration, SETTLING, 0);
  iteration->passes = 0;
  return false;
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
    begin_pass(solver, solver->has_ended ? AT_SOLUTION : APPROACHING);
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
