// Values of a tagged union of a double and an integer are passed, returned and copied.
#include <stdlib.h>

typedef struct {
  int is_real;
  union { long whole; double real; } as;
} number;

__attribute__((noinline)) static number times(number a, number b) {
  if (!a.is_real && !b.is_real) return (number){0, {.whole = a.as.whole * b.as.whole}};
  double left = a.is_real ? a.as.real : a.as.whole, right = b.is_real ? b.as.real : b.as.whole;
  return (number){1, {.real = left * right}};
}

void kernel(const double *x, double *y) {
  number *cells = malloc(8 * sizeof *cells);
  for (int i = 0; i < 8; i++)
    cells[i] = x[i] > 1.2 ? (number){0, {.whole = -2}} : (number){1, {.real = x[i]}};
  for (int k = 0; k < 4; k++) {
    cells[k] = times(times(cells[k], cells[7 - k]), cells[(k + 1) % 8]);
    y[k] = (cells[k].is_real ? cells[k].as.real : cells[k].as.whole) * x[k];
  }
  free(cells);
}
