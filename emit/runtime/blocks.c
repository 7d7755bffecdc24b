// The pool of a loop whose blocks of the heap may outlive their iteration.
//
// A block that the loop frees stays, and serves a later call from the same place for the same size.
// A call gets the oldest such block that is free, and checkpoints tell which are. So an iteration
// gets the same block and the same shadow each time that it runs. The program's own allocator makes
// the blocks in the first run, and its own deallocator frees them with the tape.
#include "checkpoints.h"
#include "tape.h"

typedef struct Block {
  Span span;
  struct Kind *kind;
  struct Block *younger, *older;  // of its kind, and of all
  struct Block *born, *freed;     // the one before it, in this iteration
  bool is_used, survives;         // now, and when the first run ended
  Deferred **frees, **after_frees;
  size_t shadows, shadow_size;
  void *pointers[];  // to the block, and to its shadows
} Block;

_Static_assert(sizeof(Block) <= 128, "emitted code has this much room for one");

typedef struct Kind {
  struct Kind *children[2];  // in a trie, by hash
  size_t place, size;
  Block *oldest, **next;  // all before `next` are in use
} Kind;

typedef struct {
  Source source;
  Kind *kinds;
  Block *newest, *born, *freed;
  Tape start;  // of the scratch
} Pool;

static Pool *pool_of(Loop *loop) { return loop ? (Pool *)loop->sources[BLOCKS] : NULL; }

static size_t size_of(Block *block) { return block->pointers[0] ? block->kind->size : 0; }

static void set_free(Block *block) {
  block->is_used = false;
  block->kind->next = &block->kind->oldest;
}

static void save(Source *source, Cursor *cursor) {
  for (Block *block = ((Pool *)source)->newest; block; block = block->older) {
    if (!block->is_used) continue;
    put(cursor, &block, sizeof block);
    put(cursor, block->pointers[0], size_of(block));
  }
  put(cursor, &(Block *){NULL}, sizeof(Block *));
}

static void restore(Source *source, Cursor *cursor) {
  for (Block *block = ((Pool *)source)->newest; block; block = block->older) set_free(block);
  for (Block *block; get(cursor, &block, sizeof block), block;) {
    block->is_used = true;
    get(cursor, block->pointers[0], size_of(block));
  }
}

static void do_nothing(void *block, void *detail) {}

// It runs before the frees that the loop put off, and cancels those of blocks that were used again.
static void close_pool(void *loop, void *detail) {
  for (Block *block = pool_of(loop)->newest; block; block = block->older)
    for (Deferred **link = block->frees; block->survives && link != block->after_frees;) {
      (*link)->action = do_nothing;
      link = &(*link)->next;
    }
  release_tape(((Loop *)loop)->scratch);
}

DEFINE("blocks.create", NOINLINE void create_pool(Loop *loop)) {
  Pool *pool = take(loop->tape, sizeof *pool);
  loop->scratch = create_tape();
  *pool = (Pool){.source = {save, restore}, .start = *loop->scratch};
  loop->sources[BLOCKS] = &pool->source;
  defer(loop, loop->tape, close_pool, NULL);
}

DEFINE("blocks.tape", INLINE Tape *tape_of(Loop *loop)) { return loop->tape; }
DEFINE("blocks.scratch", INLINE Tape *scratch_of(Loop *loop)) { return loop->scratch; }

// An iteration starts. Until then, the reverse sweep may read the blocks that the last one freed.
DEFINE("blocks.turn", NOINLINE void turn(Loop *loop)) {
  Pool *pool = pool_of(loop);
  for (Block *block = pool->freed; block; block = block->freed) set_free(block);
  pool->born = pool->freed = NULL;
  rewind_tape(loop->scratch, &pool->start);
}

static Kind *kind_of(Loop *loop, size_t place, size_t size) {
  Kind **link = &pool_of(loop)->kinds, *kind;
  for (uint64_t hash = (size ^ place << 40) * 0x9e3779b97f4a7c15; (kind = *link); hash <<= 1) {
    if (kind->place == place && kind->size == size) return kind;
    link = &kind->children[hash >> 63];
  }
  kind = *link = take(loop->tape, sizeof *kind);
  *kind = (Kind){.place = place, .size = size, .next = &kind->oldest};
  return kind;
}

static void use(Loop *loop, Block *block) {
  block->is_used = true;
  block->survives |= !loop->is_redone;
  block->born = pool_of(loop)->born;
  pool_of(loop)->born = block;
}

// Gives the pointers of a free block, or else false: then the caller allocates, and calls `add`.
DEFINE("blocks.reuse",
       NOINLINE bool reuse(Loop *loop, size_t place, size_t size, bool zeroed, void **pointers)) {
  if (!pool_of(loop)) return false;
  Kind *kind = kind_of(loop, place, size);
  Block *block;
  while ((block = *kind->next) && block->is_used) kind->next = &block->younger;
  stop_if(!block && loop->is_redone,
          "gradalog: a loop that was run again did not allocate as it first had; "
          "build with --disable checkpoints\n");
  if (!block) return false;
  use(loop, block);
  memcpy(pointers, block->pointers, (1 + block->shadows) * sizeof *pointers);
  if (zeroed) memset(pointers[0], 0, size_of(block));
  return true;
}

DEFINE("blocks.add", NOINLINE void add(Loop *loop, size_t place, size_t size, void **pointers,
                                       size_t shadows, size_t shadow_size)) {
  if (!pool_of(loop)) return;
  Kind *kind = kind_of(loop, place, size);
  Block *block = take(loop->tape, sizeof *block + (1 + shadows) * sizeof *pointers);
  *block = (Block){.span = {.start = pointers[0], .end = (char *)pointers[0] + MAX(size, 1)},
                   .kind = kind, .older = pool_of(loop)->newest, .shadows = shadows,
                   .shadow_size = pointers[0] ? shadow_size : 0};
  memcpy(block->pointers, pointers, (1 + shadows) * sizeof *pointers);
  pool_of(loop)->newest = *kind->next = block;
  if (pointers[0]) insert_span(&loop->blocks, &block->span);
  use(loop, block);
}

// The program frees this. If the answer is not null, the caller puts off the frees of the block and
// its shadows as it does elsewhere, and passes the answer to `put_off`. `outside` stands for any
// block that is not the pool's.
DEFINE("blocks.release", NOINLINE Block *release(Loop *loop, void *address, Block *outside)) {
  if (!pool_of(loop)) return outside;
  Block *block = (Block *)span_at(&loop->blocks, address);
  if (!block) return address && !loop->is_redone ? outside : NULL;
  block->freed = pool_of(loop)->freed;
  pool_of(loop)->freed = block;
  if (loop->is_redone) return NULL;
  block->survives = false;
  if (block->frees) return NULL;
  block->frees = loop->tape->last;
  return block;
}

DEFINE("blocks.put_off", INLINE void put_off(Block *block, Tape *tape)) {
  block->after_frees = tape->last;
}

// The first run is over, or an iteration has been `reversed`. The blocks that such a one allocated
// have no adjoints from before that.
DEFINE("blocks.unwind", NOINLINE void unwind(Loop *loop, bool reversed)) {
  for (Block *block = pool_of(loop)->born; reversed && block; block = block->born)
    for (size_t lane = 1; lane <= block->shadows; lane++)
      memset(block->pointers[lane], 0, block->shadow_size);
  pool_of(loop)->born = pool_of(loop)->freed = NULL;
}
