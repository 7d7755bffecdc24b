// A double's default value is written as an integer into a struct that is only copied afterwards.
// modes: forward,reverse,forward_over_reverse
#include <stdint.h>
#include <string.h>

typedef struct { const double *source; double gain; } stage;

__attribute__((noinline)) static void preset(void *memory, const double *source) {
  uint64_t half = 0x3FE0000000000000;
  memcpy(memory, &source, 8), memcpy((char *)memory + 8, &half, 8);
}
__attribute__((noinline)) static double run(stage *s, const void *saved, int bytes, double gain) {
  s->gain = gain;
  double before = s->gain * gain;
  memcpy(s, saved, bytes);
  return before + s->gain * *s->source * *s->source;
}

void kernel(const double *x, double *y) {
  char saved[16];
  stage s;
  for (int k = 0; k < 4; k++) preset(saved, x + k), y[k] = run(&s, saved, x[k] > 0 ? 16 : 8, x[k + 4]);
}
