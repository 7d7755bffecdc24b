// What checkpoints.c shares with the files that find more of a loop's state as it runs.
#include <string.h>

#include "runtime.h"

typedef struct Loop Loop;
typedef struct Piece Piece;
typedef struct Checkpoint Checkpoint;

// The bytes from `start` to before `end`, as a node of a search tree whose spans do not overlap.
typedef struct Span { struct Span *children[2]; char *start, *end; } Span;

// The part of a checkpoint whose size varies is a list of pages.
typedef struct Page { struct Page *next; size_t room; char bytes[]; } Page;

// A place in such a list, with `rest` bytes to come. Without a `link` it only counts them.
typedef struct { Loop *loop; Page **link; char *at; size_t room, rest; } Cursor;

// What finds state of that kind. It reads back what it wrote.
typedef struct Source {
  void (*save)(struct Source *, Cursor *);
  void (*restore)(struct Source *, Cursor *);
} Source;

enum { SPANS, BLOCKS, SOURCES };  // in the order in which they are restored
enum { SMALL_PAGE = 128, LARGE_PAGE = 16 << 10 };

struct Loop {
  Tape *tape;
  size_t budget;  // in bytes, or 0 for a checkpoint at every iteration
  Piece *newest, *written;  // the newest of all, and of those that are written
  size_t fixed, size;  // the bytes of the pieces, and of all in the checkpoint that was made last
  Checkpoint *latest, *spare;
  size_t used;      // the bytes that checkpoints take
  int64_t planned;  // the iteration of the next checkpoint
  int64_t end;      // the iterations that are yet to be reversed, or 0 if that is not known
  int64_t stride;   // between checkpoints, while it is not known
  bool is_redone;   // the first run is over
  Source *sources[SOURCES];
  Page *held, *spare_pages[2];
  Span *blocks;   // those of the pool
  Tape *scratch;  // for what lasts one iteration of a followed run
};

NOINLINE void keep(Loop *loop, void *address, size_t length, bool written)
    RUNTIME("checkpoints.keep");
NOINLINE void put(Cursor *cursor, const void *bytes, size_t length) RUNTIME("checkpoints.put");
NOINLINE void get(Cursor *cursor, void *bytes, size_t length) RUNTIME("checkpoints.get");

// Makes the span around `address` the root, or else one next to it, as Sleator and Tarjan do.
static inline Span *splay(Span *root, char *address) {
  if (!root) return NULL;
  Span *sides[2], **links[2] = {&sides[0], &sides[1]};
  while (address < root->start || address >= root->end) {
    bool way = address >= root->end;
    Span *child = root->children[way];
    if (child && (way ? address >= child->end : address < child->start)) {
      root->children[way] = child->children[!way];
      child->children[!way] = root;
      root = child;
    }
    if (!root->children[way]) break;
    *links[!way] = root;
    links[!way] = &root->children[way];
    root = root->children[way];
  }
  for (int way = 0; way < 2; way++) {
    *links[way] = root->children[way];
    root->children[way] = sides[way];
  }
  return root;
}

// The span of the tree that holds the address, if any.
static inline Span *span_at(Span **tree, char *address) {
  Span *root = *tree = splay(*tree, address);
  return root && root->start <= address && address < root->end ? root : NULL;
}

static inline void insert_span(Span **tree, Span *span) {
  Span *root = splay(*tree, span->start);
  span->children[0] = span->children[1] = NULL;
  if (root) {
    bool way = span->start >= root->end;
    span->children[way] = root->children[way];
    span->children[!way] = root;
    root->children[way] = NULL;
  }
  *tree = span;
}
