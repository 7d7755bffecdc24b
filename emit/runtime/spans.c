// The state of a loop where no rule knows its extent: the bytes that the first run touches.
//
// Bytes that lie side by side are joined into one span. Each access remembers the span that it last
// met, so once an array has been gone through, noting a part of it takes two comparisons.
#include <stdlib.h>

#include "checkpoints.h"
#include "tape.h"

enum { RECENT = 128 };

// What is DOUBTED is also WRITTEN: it is a shadow pointer, unless a float has been put there.
enum { READ, WRITTEN, DOUBTED, USES };

// What some bytes were before the loop first wrote them. Older checkpoints lack them.
typedef struct Original {
  struct Original *older;
  char *start;
  size_t length;
  char bytes[];
} Original;

typedef struct Spans {
  Source source;
  struct Spans *shared;  // A member of a team has only its recent spans to itself.
  bool is_locked;
  Loop *loop;
  Span *trees[USES], *spare;
  Original *newest;
  struct Recent { char *start, *end; } recent[USES][RECENT];
} Spans;

// The first span of the tree that ends after the address.
static Span *span_from(Span **tree, char *address) {
  Span *root = *tree = splay(*tree, address);
  if (!root || address < root->end) return root;
  return root->children[1] = splay(root->children[1], address);
}

static void save(Source *source, Cursor *cursor) {
  Spans *spans = (Spans *)source;
  put(cursor, &spans->newest, sizeof spans->newest);
  char *end = NULL;
  for (Span *span; (span = span_from(&spans->trees[WRITTEN], end)); end = span->end) {
    put(cursor, &span->start, 2 * sizeof end);
    put(cursor, span->start, span->end - span->start);
  }
  put(cursor, &(struct Recent){0}, 2 * sizeof end);
}

static void restore(Source *source, Cursor *cursor) {
  Spans *spans = (Spans *)source;
  char *end = NULL;
  for (Span *span; (span = span_from(&spans->trees[DOUBTED], end)); end = span->end)
    for (uint64_t *word = (uint64_t *)span->start; (char *)(word + 1) <= span->end; word++)
      stop_if(*word >> 48,
              "gradalog: a loop with checkpoints keeps a pointer and a float with a derivative in "
              "the same bytes; give each type memory of its own, or build with --disable "
              "checkpoints\n");
  Original *known;
  get(cursor, &known, sizeof known);
  for (Original *each = spans->newest; each != known; each = each->older)
    memcpy(each->start, each->bytes, each->length);
  for (struct Recent span; get(cursor, &span, sizeof span), span.start;)
    get(cursor, span.start, span.end - span.start);
}

DEFINE("spans.create", NOINLINE void create_spans(Loop *loop)) {
  Spans *spans = memset(take(loop->tape, sizeof *spans), 0, sizeof *spans);
  spans->source = (Source){save, restore};
  spans->loop = loop;
  loop->sources[SPANS] = &spans->source;
}

static void add_new(Spans *spans, char *start, char *end, size_t use) {
  if (start >= end || use == DOUBTED) return;
  if (use == READ) return keep(spans->loop, start, end - start, false);
  Original *original = take(spans->loop->tape, sizeof *original + (end - start));
  *original = (Original){spans->newest, start, end - start};
  memcpy(original->bytes, start, end - start);
  spans->newest = original;
}

// Adds the bytes to a tree, and gives the span that now holds them.
static Span *join(Spans *spans, char *start, char *end, size_t use) {
  Span **tree = &spans->trees[use];
  char *done = start;
  for (Span *met; (met = span_from(tree, start - 1)) && met->start <= end;) {
    add_new(spans, done, met->start, use);
    done = (char *)MAX(done, met->end);
    start = (char *)MIN(start, met->start);
    splay(*tree, met->start);
    *tree = met->children[0] ? splay(met->children[0], met->start) : met->children[1];
    if (met->children[0]) (*tree)->children[1] = met->children[1];
    met->children[0] = spans->spare;
    spans->spare = met;
  }
  add_new(spans, done, end, use);
  Span *span = spans->spare ?: take(spans->loop->tape, sizeof *span);
  if (span == spans->spare) spans->spare = span->children[0];
  span->start = start, span->end = (char *)MAX(done, end);
  insert_span(tree, span);
  return span;
}

static bool is_on(Tape *scratch, char *address) {
  if ((uintptr_t)address - (uintptr_t)scratch < HEAP_BUFFER) return true;
  for (Chunk *chunk = scratch->used; chunk; chunk = chunk->next)
    if ((uintptr_t)address - (uintptr_t)chunk < chunk->size) return true;
  return false;
}

DEFINE("spans.find", COLD void find_span(Spans *spans, struct Recent *recent, char *start,
                                         char *end, size_t use)) {
  if (spans->shared) {
    take_lock(&spans->shared->is_locked);
    find_span(spans->shared, recent, start, end, use);
    return drop_lock(&spans->shared->is_locked);
  }
  Loop *loop = spans->loop;
  if (start == end || (loop->scratch && is_on(loop->scratch, start))) return;
  Span *span = span_at(&loop->blocks, start);
  for (int tree = MAX(use, WRITTEN); !span && tree >= (int)use; tree--)
    if ((span = span_at(&spans->trees[tree], start)) && span->end < end) span = NULL;
  if (!span && use == DOUBTED) join(spans, start, end, WRITTEN);
  if (!span) span = join(spans, start, end, use);
  *recent = (struct Recent){span->start, span->end};
}

// Makes these bytes part of the state, before the loop uses them.
DEFINE("spans.note",
       INLINE void note(Loop *loop, size_t access, char *start, size_t length, size_t use)) {
  Spans *spans = (Spans *)loop->sources[SPANS];
  struct Recent *recent = &spans->recent[use][access % RECENT];
  if (__builtin_expect(start < recent->start || start + length > recent->end, 0))
    find_span(spans, recent, start, start + length, use);
}

// What a member of a team notes with, in place of the loop.
DEFINE("spans.join", NOINLINE Loop *join_spans(Loop *loop)) {
  struct { Loop loop; Spans spans; } *own = calloc(1, sizeof *own);
  stop_if(!own, NO_ROOM_FOR_SHADOW);
  own->spans.shared = (Spans *)loop->sources[SPANS];
  own->loop.tape = loop->tape, own->loop.sources[SPANS] = &own->spans.source;
  return &own->loop;
}

DEFINE("spans.leave", NOINLINE void leave_spans(Loop *own)) { free(own); }

static void free_own(void *own, void *unused) { free(own); }

DEFINE("spans.join_for_good", NOINLINE Loop *join_for_good(Loop *loop, Tape *tape)) {
  Loop *own = join_spans(loop);
  defer(own, tape, free_own, NULL);
  return own;
}
