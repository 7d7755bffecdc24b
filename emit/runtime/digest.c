// Sums up a stretch of memory in 64 bits, to tell later whether it has changed.
#include "runtime.h"

NOINLINE uint64_t digest(uintptr_t start, size_t size) RUNTIME("digest");

// It is one-to-one in each argument, so a change of one word always shows.
static uint64_t mix(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * 0x9e3779b97f4a7c15;
  return sum ^ sum >> 29;
}

uint64_t digest(uintptr_t start, size_t size) {
  const unsigned char *bytes = (const unsigned char *)start;
  uint64_t sums[4] = {1, 2, 3, 4}, word;
  for (; size >= 32; size -= 32)
    for (int lane = 0; lane < 4; lane++, bytes += 8)
      __builtin_memcpy(&word, bytes, 8), sums[lane] = mix(sums[lane], word);
  for (; size >= 8; size -= 8, bytes += 8)
    __builtin_memcpy(&word, bytes, 8), sums[0] = mix(sums[0], word);
  while (size) sums[1] = mix(sums[1], bytes[--size]);
  return mix(mix(mix(sums[0], sums[1]), sums[2]), sums[3]);
}
