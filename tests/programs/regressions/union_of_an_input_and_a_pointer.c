// An input that might have been a pointer proves to be a float, and shares a register with one.
#include <math.h>
#include <string.h>

static double buffer[4] = {0.3, -0.4, 0.9, 0.2};

void kernel(const double *x, double *y) {
  struct { int tag; union { double real; long whole; const double *to; }; } cells[3];
  int n = 5 + (x[0] > 1);
  double u;
  memcpy(&u, x + 1, sizeof u);
  for (int i = 0; i < 3; i++) {
    cells[i].tag = (i + n) % 3;
    if (cells[i].tag == 0) cells[i].real = u;
    else if (cells[i].tag == 1) cells[i].whole = 0;
    else cells[i].to = buffer + 2;
  }
  buffer[2] = x[2] * x[3];
  y[3] = u * x[4];
  for (int i = 0; i < 3; i++)
    y[i] = x[i] * sin(cells[i].tag == 0   ? cells[i].real
                      : cells[i].tag == 1 ? cells[i].whole
                                          : *cells[i].to);
}
