// Bytes of the caller's memory that the reverse sweep exchanges for older ones. As the tape is
// released it exchanges them again, in the opposite order, so the caller finds the newest.
#include <string.h>

#include "runtime.h"

typedef struct { size_t size, is_exchanged; char bytes[]; } Kept;

Kept *make(Tape *tape, void *place, size_t size) RUNTIME("kept.make");
void exchange(char *place, Kept *kept) RUNTIME("kept.exchange");
void settle(void *place, void *kept) RUNTIME("kept.settle");

Kept *make(Tape *tape, void *place, size_t size) {
  Kept *kept = allocate(tape, SATURATED_SUM(size, sizeof *kept), 8);
  *kept = (Kept){.size = size};
  memcpy(kept->bytes, place, size);
  defer(place, tape, settle, kept);
  return kept;
}

// Memory that has not changed is not written: it may be read-only, or be read by other threads.
void exchange(char *restrict place, Kept *restrict kept) {
  size_t size = kept->size;
  if (!memcmp(place, kept->bytes, size)) return;
  for (size_t i = 0; i < size; i++) {
    char byte = place[i];
    place[i] = kept->bytes[i];
    kept->bytes[i] = byte;
  }
  kept->is_exchanged = true;
}

void settle(void *place, void *kept) {
  if (((Kept *)kept)->is_exchanged) exchange(place, kept);
}
