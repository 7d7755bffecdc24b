// A stream reads a float into a fresh variable, so that its target loses its derivative as in any
// assignment. At the end of its input a stream writes nothing, and the target keeps what it had.
#include "prelude.h"

int memcmp(const void *, const void *, size_t);

#define READS(symbol, type)                            \
  void *symbol(void *stream, type *target);            \
  INLINE void *gradalog_##symbol(void *stream, type *target) { \
    type fresh = __builtin_nan("0x5a5a5a0000000");     \
    const type unread = fresh;                         \
    symbol(stream, &fresh);                            \
    if (memcmp(&fresh, &unread, sizeof fresh > 8 ? 10 : sizeof fresh)) *target = fresh; \
    return stream;                                     \
  }

#define EACH_LIBRARY(letter, type)                     \
  READS(_ZNSirsER##letter, type)                       \
  READS(_ZNSi10_M_extractI##letter##EERSiRT_, type)    \
  READS(_ZNSt3__113basic_istreamIcNS_11char_traitsIcEEErsER##letter, type)

EACH_LIBRARY(f, float)
EACH_LIBRARY(d, double)
EACH_LIBRARY(e, long double)
