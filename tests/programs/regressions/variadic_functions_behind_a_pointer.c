// modes: reverse
// Calls with the same targets, but with arguments of different types.
#include <stdarg.h>
#define SQUARE(name, factor)                                 \
  static double name(int is_real, ...) {                     \
    va_list rest;                                            \
    va_start(rest, is_real);                                 \
    double r = is_real ? va_arg(rest, double) : va_arg(rest, int); \
    va_end(rest);                                            \
    return r * r * factor;                                   \
  }
SQUARE(once, 1) SQUARE(twice, 2) SQUARE(thrice, 3)
static double (*const table[])(int, ...) = {once, twice, thrice};
int which = 1;
void kernel(const double *x, double *y) {
  y[0] = table[which](1, x[0]);
  y[1] = table[which](0, 3) * x[1];
  y[2] = y[3] = x[2];
}
