// The gradient's frame is larger than 256 bytes. Its last slots lead to the linked frames of a loop
// that is entered in its middle, and other slots to frames that hold pointers.
// modes: reverse_over_reverse
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STEP(i) v = 0.5 * sin(v * x[i] + w[i]), w[(i + n) % 8] = v * x[i];
#define STEPS STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)

static __attribute__((noinline)) void work(const double *x, double *w, int n) {
  double v = x[0], *stack = memcpy(malloc(16), x, 16);
  for (int i = 2; i < n; i++) {
    stack = realloc(stack, (i + 1) * sizeof *stack);
    stack[i] = stack[i - 1] * cos(stack[i - 2]);
  }
  v *= stack[n - 1];
  free(stack);
  STEPS STEPS
  int i = 0;
  if (w[n] > 0.639) goto middle;
top:
  v = tanh(v);
middle:
  w[i] = sin(w[i] * v);
  if (++i < n) goto top;
}

void kernel(const double *x, double *y) {
  double w[8];
  memcpy(w, x, sizeof w);
  work(x, w, 4 + (x[0] > 1));
  memcpy(y, w, 4 * sizeof *y);
}
