// The journal of a speculative run: the bytes that it has overwritten, as a list on a tape.
#include <string.h>

#include "runtime.h"

typedef struct Note { struct Note *before; void *place; size_t size; char bytes[]; } Note;

DEFINE("journal.note", INLINE void add_note(Tape *tape, Note **last, void *place, size_t size)) {
  Note *note = allocate(tape, SATURATED_SUM(size, sizeof *note), 8);
  *note = (Note){*last, place, size};
  memcpy(note->bytes, place, size);
  *last = note;
}

// From the last note to the first, so that a place that was written twice gets its oldest bytes.
DEFINE("journal.take_back", COLD void take_back(Note **last)) {
  for (Note *note = *last; note; note = note->before) memcpy(note->place, note->bytes, note->size);
}
