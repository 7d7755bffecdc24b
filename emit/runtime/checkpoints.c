// Checkpoints of a loop: copies of its state at the start of some iterations. All is on the tape.
//
// The state is a list of pieces of memory that is known before the loop, and what the sources in
// spans.c and blocks.c find while it first runs.
#include "checkpoints.h"
#include "tape.h"

enum { ONLY_READ = -1 };

struct Piece {
  Piece *older;
  void *address;
  size_t length;
  ptrdiff_t offset;  // in a checkpoint, or ONLY_READ
  void *first;       // its bytes when it was added, if it is only read
  void *held;        // its bytes when the reverse sweep reached the loop
};

struct Checkpoint {
  Checkpoint *before;
  int64_t iteration;
  Page *pages;
  size_t size;
  char bytes[];
};

char has_warned NAMED("has.warned");

INLINE static bool is_written(const Piece *piece) { return piece->offset >= 0; }

INLINE static void *copied(Tape *tape, const void *address, size_t length) {
  return memcpy(take(tape, length), address, length);
}

DEFINE("checkpoints.create", NOINLINE Loop *create(Tape *tape, size_t budget, int64_t count)) {
  Loop *loop = take(tape, sizeof *loop);
  *loop = (Loop){.tape = tape, .budget = budget, .end = count, .stride = 1};
  return loop;
}

static void release_own_tape(void *tape, void *unused) { release_tape(tape); }

// The members of a team all add to a loop's state, while each goes on using its own tape.
DEFINE("checkpoints.own_tape", NOINLINE Tape *own_tape(Tape *tape)) {
  Tape *own = create_tape();
  defer(own, tape, release_own_tape, NULL);
  return own;
}

// Makes these bytes part of the state. Only those that are not `written` may come after the start.
void keep(Loop *loop, void *address, size_t length, bool written) {
  if (!length) return;
  Piece *piece = take(loop->tape, sizeof *piece);
  *piece = (Piece){.older = loop->newest, .address = address, .length = length};
  piece->offset = written ? (ptrdiff_t)loop->fixed : ONLY_READ;
  if (written) loop->fixed += length;
  else piece->first = copied(loop->tape, address, length);
  loop->newest = piece;
  if (written) loop->written = piece;
}

// For the members of a team, each of which names the globals.
DEFINE("checkpoints.keep_once",
       NOINLINE void keep_once(Loop *loop, void *address, size_t length, bool written)) {
  for (Piece *piece = loop->newest; piece; piece = piece->older)
    if (piece->address == address) return;
  keep(loop, address, length, written);
}

// Gives the next bytes of a list of pages, at most `*length`.
static char *step(Cursor *cursor, size_t *length) {
  if (!cursor->room) {
    Page *page = *cursor->link;
    if (!page) {
      bool is_large = cursor->rest >= LARGE_PAGE;
      size_t room = is_large ? LARGE_PAGE : SMALL_PAGE;
      Page **spare = &cursor->loop->spare_pages[is_large];
      if ((page = *spare)) *spare = page->next;
      else page = take(cursor->loop->tape, sizeof *page + room);
      *(*cursor->link = page) = (Page){NULL, room};
    }
    cursor->link = &page->next, cursor->at = page->bytes, cursor->room = page->room;
  }
  *length = MIN(*length, cursor->room);
  cursor->room -= *length, cursor->rest -= *length;
  return (cursor->at += *length) - *length;
}

void put(Cursor *cursor, const void *bytes, size_t length) {
  if (!cursor->link) cursor->rest += length;
  for (size_t done = 0, part; cursor->link && (part = length - done); done += part) {
    char *place = step(cursor, &part);
    memcpy(place, (const char *)bytes + done, part);
  }
}

void get(Cursor *cursor, void *bytes, size_t length) {
  for (size_t done = 0, part; (part = length - done); done += part) {
    char *place = step(cursor, &part);
    memcpy((char *)bytes + done, place, part);
  }
}

// Has the sources save `size` bytes in `pages`. Without those, gives how many they would.
static size_t save_found(Loop *loop, Page **pages, size_t size) {
  Cursor cursor = {loop, pages, .rest = size};
  for (int i = 0; i < SOURCES; i++)
    if (loop->sources[i]) loop->sources[i]->save(loop->sources[i], &cursor);
  return cursor.rest;
}

static void restore_found(Loop *loop, Page *pages) {
  Cursor cursor = {loop, &pages};
  for (int i = 0; pages && i < SOURCES; i++)
    if (loop->sources[i]) loop->sources[i]->restore(loop->sources[i], &cursor);
}

INLINE static void save_all(Loop *loop, Checkpoint *checkpoint) {
  for (Piece *piece = loop->written; piece; piece = piece->older)
    if (is_written(piece)) memcpy(checkpoint->bytes + piece->offset, piece->address, piece->length);
  size_t found = checkpoint->size - loop->fixed;
  if (found) save_found(loop, &checkpoint->pages, found);
}

INLINE static void restore_all(Loop *loop, Checkpoint *checkpoint) {
  if (checkpoint->pages) restore_found(loop, checkpoint->pages);
  for (Piece *piece = loop->written; piece; piece = piece->older)
    if (is_written(piece)) memcpy(piece->address, checkpoint->bytes + piece->offset, piece->length);
}

// Takes the checkpoint at `link` off its list, for its memory to be used again.
static void drop(Loop *loop, Checkpoint **link) {
  Checkpoint *checkpoint = *link;
  *link = checkpoint->before;
  loop->used -= checkpoint->size;
  checkpoint->before = loop->spare;
  loop->spare = checkpoint;
  for (Page *page; (page = checkpoint->pages);) {
    Page **spare = &loop->spare_pages[page->room == LARGE_PAGE];
    checkpoint->pages = page->next;
    page->next = *spare;
    *spare = page;
  }
}

// How many of `steps` iterations to run before the next checkpoint, by Griewank's binomial schedule.
// With c checkpoints, and no iteration run more than r times, C(c + r, r) iterations can be reversed.
INLINE static int64_t binomial_distance(double steps, double c) {
  double r = 1, before = 1;  // C(c + r - 1, r - 1)
  for (double reach; (reach = before * (c + r) / r) < steps; r++) before = reach;
  double most = steps - before * c / (c + r - 1);
  int64_t distance = most < before ? most : before;
  return distance > 1 ? distance : 1;
}

// Chooses the next checkpoint after the one at `iteration`. One in the past stands for none.
DEFINE("checkpoints.plan", NOINLINE void plan(Loop *loop, int64_t iteration)) {
  int64_t distance = 1, steps = loop->end - iteration;
  if (loop->budget && loop->end) {
    size_t unused = SATURATED_DIFFERENCE(loop->budget, loop->used) / MAX(loop->size, 1);
    distance = unused && steps >= 2 ? binomial_distance(steps, unused + 1.0) : -1;
  } else if (loop->budget) {
    distance = loop->stride - iteration % loop->stride;
  }
  loop->planned = iteration + distance;
}

// While the trip count is not known, checkpoints stand at even distances, which double when room
// runs out. They leave enough of it to reverse the steps between two of them. Where half of the room
// would not do that well, all but the first give way to the binomial schedule.
static bool fits_evenly(Loop *loop, int64_t iteration) {
  double all = loop->budget / MAX(loop->size, 1), half = all / 2;
  while (iteration % loop->stride == 0) {
    double gap = loop->stride - 1, reserve = gap < half ? gap : half;
    bool gives_way = gap > half * half / 2;
    if (!gives_way && loop->used + (reserve + 1) * loop->size <= loop->budget) return true;
    loop->stride = gives_way ? INT64_MAX : 2 * loop->stride;
    for (Checkpoint **link = &loop->latest; *link;) {
      if ((*link)->iteration % loop->stride) drop(loop, link);
      else link = &(*link)->before;
    }
  }
  plan(loop, iteration);
  return false;
}

// The state is that at the start of `iteration`. Makes a checkpoint, if one is planned and fits.
DEFINE("checkpoints.visit", NOINLINE void visit(Loop *loop, int64_t iteration)) {
  if (iteration != loop->planned) return;
  size_t found = loop->sources[SPANS] ? save_found(loop, NULL, 0) : 0;
  size_t size = loop->size = loop->fixed + found;
  if (loop->budget && size > loop->budget / 2) {
    // With one checkpoint, the time would grow with the square of the trip count.
    loop->budget = 16 * size;
    if (!__atomic_exchange_n(&has_warned, 1, __ATOMIC_RELAXED))
      say("gradalog: warning: the tape budget does not hold two states of a loop, so 16 are kept\n");
  }
  if (loop->budget && iteration && !loop->end && !fits_evenly(loop, iteration)) return;
  if (loop->budget && loop->used + size > loop->budget) return;

  Checkpoint *checkpoint = loop->spare;
  if (checkpoint) loop->spare = checkpoint->before;
  else checkpoint = take(loop->tape, sizeof *checkpoint + loop->fixed);
  *checkpoint = (Checkpoint){loop->latest, iteration, NULL, size};
  loop->latest = checkpoint;
  loop->used += size;
  save_all(loop, checkpoint);
  plan(loop, iteration);
}

// Goes back to the latest checkpoint at or before `wanted`, and gives its iteration.
DEFINE("checkpoints.seek", NOINLINE int64_t seek(Loop *loop, int64_t wanted)) {
  while (loop->latest->iteration > wanted) drop(loop, &loop->latest);
  Checkpoint *checkpoint = loop->latest;
  restore_all(loop, checkpoint);
  loop->is_redone = true;
  loop->end = wanted + 1;
  plan(loop, checkpoint->iteration);
  return checkpoint->iteration;
}

// The loop whose iterations the reverse sweep is running again, if code inside them needs it.
DEFINE("checkpoints.current", INLINE Loop *current(Tape *tape)) { return tape->loop; }
DEFINE("checkpoints.enter", INLINE void enter(Tape *tape, Loop *loop)) { tape->loop = loop; }

typedef struct { Loop *loop; Checkpoint state; } Copy;

// Copies that loop's state in the middle of an iteration, to that iteration's part of the tape.
DEFINE("checkpoints.copy", NOINLINE Copy *copy_state(Tape *tape)) {
  Loop *loop = tape->loop;
  size_t found = save_found(loop, NULL, 0);
  Copy *copy = take(tape, sizeof *copy + loop->fixed);
  Page *page = found ? take(tape, sizeof *page + found) : NULL;
  if (page) *page = (Page){NULL, found};
  copy->loop = loop;
  copy->state.pages = page, copy->state.size = loop->fixed + found;
  save_all(loop, &copy->state);
  return copy;
}

DEFINE("checkpoints.revert", NOINLINE void revert(Copy *copy)) {
  restore_all(copy->loop, &copy->state);
}

// The reverse sweep has reached the loop: notes how it finds the state, for `put_back`.
DEFINE("checkpoints.hold", NOINLINE void hold(Loop *loop)) {
  for (Piece *piece = loop->newest; piece; piece = piece->older)
    piece->held = copied(loop->tape, piece->address, piece->length);
  save_found(loop, &loop->held, save_found(loop, NULL, 0));
}

// Puts back what the loop only reads, as it was then; or, when `leaving`, all as `hold` found it.
// If `careful`, what it only reads may be read-only, and is not written unless it has changed.
DEFINE("checkpoints.put_back", NOINLINE void put_back(Loop *loop, bool leaving, bool careful)) {
  if (leaving) restore_found(loop, loop->held);
  for (Piece *piece = loop->newest; piece; piece = piece->older) {
    void *source = leaving ? piece->held : piece->first;
    if (is_written(piece) ? leaving : !careful || memcmp(piece->address, source, piece->length))
      memcpy(piece->address, source, piece->length);
  }
}
