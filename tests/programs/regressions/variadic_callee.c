// Doubles, integers, pointers and a struct reach a function of the program through `...`.
// modes: forward,reverse,reverse_over_reverse
#include <math.h>
#include <stdarg.h>

typedef struct { double a, b, c; } triple;

static double combine(const char *kinds, ...) {
  va_list list;
  va_start(list, kinds);
  double total = 0.3;
  for (; *kinds; kinds++) {
    if (*kinds == 'd') total = total * va_arg(list, double) + 0.1;
    if (*kinds == 'i') total *= va_arg(list, int);
    if (*kinds == 'p') total += sin(*va_arg(list, const double *));
    if (*kinds == 't') {
      triple t = va_arg(list, triple);
      total += t.a * t.b * t.c;
    }
  }
  va_end(list);
  return total;
}

void kernel(const double *x, double *y) {
  y[0] = combine("did", x[0], 3, x[1]);
  y[1] = combine("pdp", x + 2, x[3], x + 4);
  y[2] = combine("dt", x[5], (triple){x[6], x[7], x[0]});
  y[3] = combine("dddddddddd", x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], 0.5, x[0]);
}
