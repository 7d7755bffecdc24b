// A tagged union's integer and pointer go through one store, which LLVM makes that of a pointer.
// modes: forward
#include <math.h>

void kernel(const double *x, double *y) {
  struct { int tag; union { double real; long whole; const double *to; }; } cells[3];
  int n = 5 + (x[0] > 1);
  for (int i = 0; i < 3; i++) {
    cells[i].tag = (i + 1) % 3;
    if (cells[i].tag == 0) cells[i].real = x[n % 8] / (1 + x[1] * x[1]);
    else if (cells[i].tag == 1) cells[i].whole = n % 4;
    else cells[i].to = x + 2;
  }
  y[3] = x[4];
  for (int i = 0; i < 3; i++)
    y[i] = x[i] * sin(cells[i].tag == 0   ? cells[i].real
                      : cells[i].tag == 1 ? cells[i].whole
                                          : *cells[i].to);
}
