// How a tape is laid out.
#include "runtime.h"

typedef struct Chunk { struct Chunk *next; size_t size; } Chunk;  // The size includes this header.
typedef struct Deferred { struct Deferred *next; Action *action; void *block, *detail; } Deferred;

// It stands before a tracked block. `link` points to it, and `start` is what malloc gave.
typedef struct Tracked {
  struct Tracked *next, **link;
  void *start;
  size_t size;
  Tape *owner;
} Tracked;

struct Tape {
  char *next, *end;          // the free part of the current chunk; `next` is a multiple of 8
  Chunk *used, *spare;       // the newest first
  Deferred *first, **last;   // `last` is where the next one is linked in
  Tracked *tracked;
  struct Solver *solver;     // of the innermost fixed-point loop that is running
  void *block;               // of the heap, if the tape lies in one
  struct Loop *loop;         // whose iteration is being redone, if code inside that needs it
  // A team's first member uses the tape itself, and each further one the helper of the one before.
  Tape *helper, *leader;
  uint32_t runs;             // of a helper: in how many teams it has been, less those taken back
  bool is_locked;            // of a leader: its list of tracked blocks, which the helpers share
};
_Static_assert(offsetof(Tape, tracked) == 48, "emitted code copies this many bytes to a mark");

enum { HEAP_BUFFER = 1024 };  // the size of a tape that is created, with its first buffer

NOINLINE Tape *create_tape(void) RUNTIME("tape.create");
NOINLINE void rewind_tape(Tape *tape, const Tape *mark) RUNTIME("tape.rewind");
INLINE void release_tape(Tape *tape) RUNTIME("tape.release");
NOINLINE FRESH void *allocate_tracked(Tape *tape, size_t size, size_t alignment)
    RUNTIME("tracked.allocate");
NOINLINE void free_tracked(void *block) RUNTIME("tracked.free");
