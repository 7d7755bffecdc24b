// Heap memory for interleaved shadows and for the buffers of summaries, aligned so that no vector
// straddles two cache lines.
#include <stdlib.h>

#include "runtime.h"

enum { CACHE_LINE = 64 };

DEFINE("buffer.allocate", FRESH void *allocate_buffer(size_t size)) {
  void *block = aligned_alloc(CACHE_LINE, SATURATED_SUM(size, CACHE_LINE) & -CACHE_LINE);
  stop_if(!block, NO_ROOM_FOR_SHADOW);
  return block;
}

DEFINE("buffer.free", void free_buffer(void *block)) { free(block); }
