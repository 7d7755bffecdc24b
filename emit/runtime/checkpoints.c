// Checkpoints of a loop: copies of its state at the start of some iterations. All is on the tape.
//
// The state is a list of pieces of memory. Pieces may be added while the loop first runs, and may
// overlap. Each keeps the bytes that it had when it was added; for a checkpoint that is older than
// the piece, those are the right ones, except where an older piece covers them.
#include <string.h>

#include "runtime.h"

enum { ONLY_READ = -1 };

typedef struct Piece {
  struct Piece *children[2];  // in a trie of the pieces, by hash
  struct Piece *older;
  void *address;
  size_t length;
  ptrdiff_t offset;  // in a checkpoint, or ONLY_READ
  void *first;       // its bytes when it was added
  void *held;        // its bytes when the reverse sweep reached the loop
} Piece;

typedef struct Checkpoint {
  struct Checkpoint *before;
  int64_t iteration;
  size_t size, room;
  char bytes[];
} Checkpoint;

typedef struct {
  Tape *tape;
  size_t budget;  // in bytes, or 0 for a checkpoint at every iteration
  Piece *newest;
  size_t size;  // the bytes in a checkpoint
  Checkpoint *latest, *spare;
  size_t used;      // the bytes that checkpoints take
  int64_t planned;  // the iteration of the next checkpoint
  int64_t end;      // the iterations that are yet to be reversed, or 0 if that is not known
  Piece *trie;
} Loop;

char has_warned NAMED("has.warned");

INLINE static bool is_written(const Piece *piece) { return piece->offset >= 0; }

INLINE static void *copied(Tape *tape, const void *address, size_t length) {
  return memcpy(take(tape, length), address, length);
}

DEFINE("checkpoints.create", NOINLINE Loop *create(Tape *tape, size_t budget, int64_t count)) {
  Loop *loop = take(tape, sizeof *loop);
  *loop = (Loop){.tape = tape, .budget = budget, .end = count};
  return loop;
}

// Makes these bytes part of the state, before the loop writes or, if not `written`, reads them.
DEFINE("checkpoints.keep",
       NOINLINE void keep(Loop *loop, void *address, size_t length, bool written)) {
  if (!length) return;
  Piece **link = &loop->trie;
  uint64_t hash = ((uintptr_t)address ^ length << 40) * 0x9e3779b97f4a7c15;
  for (Piece *known; (known = *link); hash <<= 1) {
    if (known->address == address && known->length == length && is_written(known) >= written) return;
    link = &known->children[hash >> 63];
  }
  Piece *piece = take(loop->tape, sizeof *piece);
  *piece = (Piece){.older = loop->newest, .address = address, .length = length};
  piece->offset = written ? (ptrdiff_t)loop->size : ONLY_READ;
  piece->first = copied(loop->tape, address, length);
  if (written) loop->size += length;
  *link = loop->newest = piece;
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
  if (loop->budget) {
    size_t unused = SATURATED_DIFFERENCE(loop->budget, loop->used) / MAX(loop->size, 1);
    distance = unused && steps >= 2 ? binomial_distance(steps, unused + 1.0) : -1;
  }
  loop->planned = iteration + distance;
}

// The state is that at the start of `iteration`. Makes a checkpoint, if one is planned and fits.
DEFINE("checkpoints.visit", NOINLINE void visit(Loop *loop, int64_t iteration)) {
  if (iteration != loop->planned) return;
  size_t size = loop->size;
  if (loop->budget && size > loop->budget / 2) {
    // With one checkpoint, the time would grow with the square of the trip count.
    loop->budget = 16 * size;
    if (!__atomic_exchange_n(&has_warned, 1, __ATOMIC_RELAXED))
      say("gradalog: warning: the tape budget does not hold two states of a loop, so 16 are kept\n");
  }
  if (loop->budget && loop->used + size > loop->budget) return;

  Checkpoint *checkpoint = loop->spare;
  if (checkpoint) loop->spare = checkpoint->before;
  if (!checkpoint || checkpoint->room < size) {
    checkpoint = take(loop->tape, sizeof *checkpoint + size);
    checkpoint->room = size;
  }
  *checkpoint = (Checkpoint){loop->latest, iteration, size, checkpoint->room};
  loop->latest = checkpoint;
  loop->used += size;
  for (Piece *piece = loop->newest; piece; piece = piece->older)
    if (is_written(piece)) memcpy(checkpoint->bytes + piece->offset, piece->address, piece->length);
  plan(loop, iteration);
}

// Goes back to the latest checkpoint at or before `wanted`, and gives its iteration.
DEFINE("checkpoints.seek", NOINLINE int64_t seek(Loop *loop, int64_t wanted)) {
  Checkpoint *checkpoint;
  while ((checkpoint = loop->latest)->iteration > wanted) {
    loop->latest = checkpoint->before;
    loop->used -= checkpoint->size;
    checkpoint->before = loop->spare;
    loop->spare = checkpoint;
  }
  for (Piece *piece = loop->newest; piece; piece = piece->older) {
    if (!is_written(piece)) continue;
    bool is_inside = (size_t)piece->offset < checkpoint->size;
    void *source = is_inside ? checkpoint->bytes + piece->offset : piece->first;
    memcpy(piece->address, source, piece->length);
  }
  loop->end = wanted + 1;
  plan(loop, checkpoint->iteration);
  return checkpoint->iteration;
}

// The reverse sweep has reached the loop: notes how it finds the state, for `put_back`.
DEFINE("checkpoints.hold", NOINLINE void hold(Loop *loop)) {
  for (Piece *piece = loop->newest; piece; piece = piece->older)
    piece->held = copied(loop->tape, piece->address, piece->length);
}

// Puts back what the loop only reads, as it was then; or, when `leaving`, all as `hold` found it.
// If `careful`, what it only reads may be read-only, and is not written unless it has changed.
DEFINE("checkpoints.put_back", NOINLINE void put_back(Loop *loop, bool leaving, bool careful)) {
  for (Piece *piece = loop->newest; piece; piece = piece->older) {
    void *source = leaving ? piece->held : piece->first;
    if (is_written(piece) ? leaving : !careful || memcmp(piece->address, source, piece->length))
      memcpy(piece->address, source, piece->length);
  }
}
