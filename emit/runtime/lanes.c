// Heap memory for interleaved shadows, aligned so that no vector straddles two cache lines.
#include <stdlib.h>

#include "runtime.h"

enum { CACHE_LINE = 64 };

DEFINE("lanes.allocate", FRESH void *allocate_lanes(size_t size)) {
  void *block = aligned_alloc(CACHE_LINE, SATURATED_SUM(size, CACHE_LINE) & -CACHE_LINE);
  stop_if(!block, NO_ROOM_FOR_SHADOW);
  return block;
}

DEFINE("lanes.free", void free_lanes(void *block)) { free(block); }
