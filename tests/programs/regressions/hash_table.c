// An open hash table of mixed entries is rehashed as it grows; keys are longs beside the doubles.
#include <stdlib.h>
#include <string.h>

typedef struct { long key; double value; unsigned used : 1, hits : 7; } entry;
typedef struct { size_t size, count; entry *slots; double recent[3]; } table;

static entry *find(table *t, long key) {
  size_t at = (size_t)key * 2654435761u % t->size;
  while (t->slots[at].used && t->slots[at].key != key) at = (at + 1) % t->size;
  return t->slots + at;
}
__attribute__((noinline)) static void add(table *t, long key, double value) {
  if (2 * t->count >= t->size) {
    table old = *t;
    t->size *= 2, t->slots = calloc(t->size, sizeof *t->slots);
    for (size_t i = 0; i < old.size; i++)
      if (old.slots[i].used) *find(t, old.slots[i].key) = old.slots[i];
    free(old.slots);
  }
  entry *e = find(t, key);
  if (!e->used) *e = (entry){key, 1, 1, 0}, t->count++;
  e->value *= value, e->hits++;
  t->recent[t->count % 3] = e->value;
}

void kernel(const double *x, double *y) {
  table t = {2, 0, calloc(2, sizeof(entry)), {0}};
  for (int i = 0; i < 8; i++) add(&t, i < 4 ? -i : (long)(3.1 * x[i]) - 3, x[i]);
  for (int k = 0; k < 4; k++) y[k] = find(&t, -k)->value * find(&t, -k)->hits + t.recent[k % 3];
  free(t.slots);
}
