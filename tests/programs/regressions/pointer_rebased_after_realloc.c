// A pointer that is moved by the distance between the new and the old block leads into the new one.
// modes: forward, reverse, vector_reverse
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static double grown_in_a_loop(const double *x, int n) {
  int room = 1;
  double *stack = malloc(sizeof *stack), *top = stack, sum = 0;
  for (int i = 0; i < n; i++) {
    if (top - stack == room) {
      double *larger = realloc(stack, (room *= 2) * sizeof *stack);
      top += larger - stack;
      stack = larger;
    }
    *top++ = x[i] * x[i];
  }
  for (int i = 0; i < n; i++) sum += (i + 1) * stack[i];
  free(stack);
  return sum;
}

typedef struct { double value, weight; } entry;
typedef struct { entry *base, *marks[2]; } table;

static __attribute__((noinline)) void grow(table *t, int room) {
  entry *larger = realloc(t->base, room * sizeof *larger);
  if (!larger) abort();
  long shift = larger - t->base;
  for (int i = 0; i < 2; i++) t->marks[i] += shift;
  t->base = larger;
}

static double members_of_a_struct(const double *x, int n) {
  table t = {malloc(2 * sizeof(entry))};
  for (int i = 0; i < 2; i++) t.base[i] = (entry){x[i], x[i + 2]}, t.marks[i] = t.base + i;
  grow(&t, 100 * n);
  t.marks[1]->value *= t.marks[0]->weight;
  double result = t.base[1].value * t.base[0].value;
  free(t.base);
  return result;
}

static double as_integers(const double *x, int n) {
  double *old = memcpy(malloc(32), x, 32), *at = old + n % 4;
  double *fresh = memcpy(malloc(64), old, 32);
  at = (double *)((uintptr_t)at + ((uintptr_t)fresh - (uintptr_t)old));
  free(old);
  *at *= x[5];
  double result = fresh[0] * fresh[1] * fresh[2] * fresh[3];
  free(fresh);
  return result;
}

void kernel(const double *x, double *y) {
  int n = 5 + (x[0] > 1);
  y[0] = grown_in_a_loop(x, n);
  y[1] = members_of_a_struct(x, n);
  y[2] = as_integers(x, n);
  y[3] = 0;
}
