// A pool keeps its free list in the very bytes that hold doubles while a cell is in use.
// modes: forward,reverse,split
#include <math.h>

typedef union cell { union cell *next; double value; } cell;

__attribute__((noinline)) static double *take(cell **list) {
  cell *first = *list;
  *list = first->next;
  return &first->value;
}
__attribute__((noinline)) static void give(cell **list, double *used) {
  ((cell *)used)->next = *list;
  *list = (cell *)used;
}

void kernel(const double *x, double *y) {
  cell pool[4], *list = 0;
  for (int i = 0; i < 4; i++) give(&list, &pool[i].value);
  double *kept = take(&list);
  *kept = x[7];
  for (int k = 0; k < 4; k++) {
    double *a = take(&list), *b = take(&list);
    *a = x[k] * *kept, *b = sin(*a + x[k + 3]);
    y[k] = *a * *b;
    give(&list, kept), give(&list, x[k] > 1 ? a : b);
    kept = x[k] > 1 ? b : a;
  }
}
