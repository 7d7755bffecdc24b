// The reverse of a copy whose types are known only at run time. It is here, and not in the
// runtime, so that a further derivative can see through it.
//
// A tag is a byte for each byte of an adjoint: its size, and then the place within it.
#include "prelude.h"

typedef unsigned char byte;
typedef double __attribute__((aligned(1))) loose_double;
typedef float __attribute__((aligned(1))) loose_float;
enum { WORD = sizeof(void *), PLACES = 16 };

byte *find(void *table, const byte *address, size_t lane) __asm__("gradalog.sparse.find");
void stop_if(_Bool condition, const char *message) __asm__("gradalog.stop_if");
void mark(void *table, byte *at, size_t size, _Bool is_zero) __asm__("gradalog.tags.mark");
void keep_pointers(byte *target, const byte *source, size_t length) __asm__("gradalog.tags.sift");
void pass_back(void *table, byte *target, byte *source, size_t length, size_t untagged,
               size_t sizes, const char *if_split) __asm__("gradalog.tags.pass_back");

#define TAG(address) (*find(table, address, 0))

// These look at bits without a load that the rules would take for a float's.
_Bool is_blank(const byte *at, size_t size) __asm__("gradalog.sparse.is_blank");
_Bool is_pointer(const byte *at) __asm__("gradalog.sparse.is_pointer");

// A zero does not take the place of another type, since a load may be speculative.
void mark(void *table, byte *at, size_t size, _Bool is_zero) {
  if (is_zero && !is_blank(at, size)) return;
  for (size_t place = 0; place < size; place++) TAG(at + place) = size * PLACES + place;
}

// Of a shadow that was copied from the caller's, in which adjoints may lie already.
void keep_pointers(byte *target, const byte *source, size_t length) {
  for (size_t at = 0; at < length;) {
    _Bool is_word = (size_t)(source + at) % WORD == 0 && at + WORD <= length;
    if (is_word && is_pointer(target + at)) at += WORD;
    else target[at++] = 0;
  }
}

// Gives the size of the adjoint that has this byte, and finds its start. There may be none.
static INLINE size_t adjoint_around(void *table, byte *at, size_t untagged, byte **start) {
  size_t size = TAG(at) / PLACES;
  *start = at - TAG(at) % PLACES;
  for (size_t place = 0; place < size; place++)
    if (TAG(*start + place) != size * PLACES + place) size = 0;
  if (size || !untagged) return size;
  *start = at - (size_t)at % untagged;
  return untagged == WORD && is_pointer(*start) ? 0 : untagged;
}

#define MOVE(type)                                                  \
  {                                                                 \
    type adjoint = *(type *)here;                                   \
    *(type *)here = 0;                                              \
    if (there) mark(table, there, sizeof adjoint, adjoint == 0);    \
    if (there) *(type *)there += adjoint;                           \
  }

// `source` is null if it has no shadow. An adjoint without a tag has the size `untagged`; if that
// is 0, such bytes are what is left of pointers. `sizes` has a bit for each size that occurs, so
// that a further derivative sees no other type.
void pass_back(void *table, byte *target, byte *source, size_t length, size_t untagged,
               size_t sizes, const char *if_split) {
  _Bool descends = target < source;
  for (size_t done = 0; done < length;) {
    byte *at = descends ? target + length - 1 - done : target + done, *here;
    size_t size = adjoint_around(table, at, untagged, &here);
    if (size && here >= target && here + size <= target + length) {
      byte *there = source ? source + (here - target) : 0;
      for (size_t place = 0; place < size; place++) TAG(here + place) = 0;
      if (size & sizes & sizeof(double)) MOVE(loose_double)
      if (size & sizes & sizeof(float)) MOVE(loose_float)
      done = descends ? target + length - here : here + size - target;
    } else {
      stop_if(size && source && !is_blank(here, size), if_split);
      *at = 0, TAG(at) = 0;
      done++;
    }
  }
}
