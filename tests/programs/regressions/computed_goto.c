// A threaded interpreter jumps through a static table of labels.
#include <math.h>

void kernel(const double *x, double *y) {
  static const void *const labels[] = {&&push, &&times, &&wave, &&stop};
  static const unsigned char code[] = {0, 0, 1, 2, 0, 1, 0, 2, 1, 3};
  for (int k = 0; k < 4; k++) {
    double stack[4];
    int top = 0, next = k, at = 0;
    goto *labels[code[at++]];
  push:
    stack[top++] = x[next++];
    goto *labels[code[at++]];
  times:
    top--, stack[top - 1] *= stack[top];
    goto *labels[code[at++]];
  wave:
    stack[top - 1] = sin(stack[top - 1]);
    goto *labels[code[at++]];
  stop:
    y[k] = stack[0];
  }
}
