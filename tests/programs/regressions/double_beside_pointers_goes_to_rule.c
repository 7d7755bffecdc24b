// A double comes from an array that holds pointers too. A function with a formula gets no pointer.
// modes: reverse
// flags: -O0
#include <math.h>

__attribute__((annotate("enzyme_function_like=sin"))) double wave(double v) { return sin(v); }

void kernel(const double *x, double *y) {
  union { const double *to; double real; } slots[8];
  volatile int first = x[0] > 1, second = first;
  for (int i = 0; i < 4; i++) slots[first + i].real = x[i] * x[i + 1];
  slots[first + 4].to = x + 5;
  for (int i = 0; i < 4; i++) y[i] = wave(slots[second + i].real) * *slots[second + 4].to;
}
