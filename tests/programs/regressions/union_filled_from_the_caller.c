// The optimiser reads the caller's double as an integer, for a union that may also hold a pointer.
// modes: reverse, vector_reverse, forward_over_reverse
#include <math.h>
#include <string.h>

void kernel(const double *x, double *y) {
  int n = 2 + (x[0] > 1);
  memcpy(y, x, 4 * sizeof *y);
  for (int step = n; step >= 0; step--) {
    struct { int tag; union { double real; long whole; double *to; }; } cells[3];
    for (int i = 0; i < 3; i++) {
      cells[i].tag = (i + step) % 3;
      if (cells[i].tag == 0) cells[i].real = y[3 - step];
      else if (cells[i].tag == 1) cells[i].whole = step;
      else cells[i].to = y + step;
    }
    for (int i = 0; i < 3; i++)
      y[i] *= 1 + sin(cells[i].tag == 0   ? cells[i].real
                      : cells[i].tag == 1 ? cells[i].whole
                                          : *cells[i].to);
  }
}
