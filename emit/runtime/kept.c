// Bytes of the caller's memory that the reverse sweep exchanges for older ones. As the tape is
// released it exchanges them again, in the opposite order, so the caller finds the newest.
#include <string.h>

#include "runtime.h"

typedef struct { size_t size, is_exchanged; char bytes[]; } Kept;

// Memory that has not changed is not written: it may be read-only, or be read by other threads.
DEFINE("kept.exchange", void exchange(char *restrict place, Kept *restrict kept)) {
  size_t size = kept->size;
  if (!memcmp(place, kept->bytes, size)) return;
  for (size_t i = 0; i < size; i++) {
    char byte = place[i];
    place[i] = kept->bytes[i];
    kept->bytes[i] = byte;
  }
  kept->is_exchanged = true;
}

DEFINE("kept.settle", void settle(void *place, void *kept)) {
  if (((Kept *)kept)->is_exchanged) exchange(place, kept);
}

DEFINE("kept.make", Kept *make(Tape *tape, void *place, size_t size)) {
  Kept *kept = allocate(tape, SATURATED_SUM(size, sizeof *kept), 8);
  *kept = (Kept){.size = size};
  memcpy(kept->bytes, place, size);
  defer(place, tape, settle, kept);
  return kept;
}

// It is one-to-one in each argument, so a change of one word always shows.
static uint64_t mix(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * 0x9e3779b97f4a7c15;
  return sum ^ sum >> 29;
}

// Sums up bytes that are not kept, to tell later whether they have changed.
DEFINE("kept.digest", NOINLINE uint64_t digest(uintptr_t start, size_t size)) {
  const unsigned char *bytes = (const unsigned char *)start;
  uint64_t sums[4] = {1, 2, 3, 4}, word;
  for (; size >= 32; size -= 32)
    for (int lane = 0; lane < 4; lane++, bytes += 8)
      memcpy(&word, bytes, 8), sums[lane] = mix(sums[lane], word);
  for (; size >= 8; size -= 8, bytes += 8)
    memcpy(&word, bytes, 8), sums[0] = mix(sums[0], word);
  while (size) sums[1] = mix(sums[1], bytes[--size]);
  return mix(mix(mix(sums[0], sums[1]), sums[2]), sums[3]);
}
