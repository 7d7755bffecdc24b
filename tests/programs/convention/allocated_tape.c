// With enzyme_allocated and enzyme_tape, each tape is kept in a buffer of the caller's.
#include "../expect.h"

extern int enzyme_allocated, enzyme_tape, enzyme_dup;
size_t __enzyme_augmentsize(void *, ...);
void __enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);

static void cube(double *x) { *x *= *x * *x; }

int main(void) {
  size_t size = __enzyme_augmentsize((void *)cube, enzyme_dup);
  double x[2] = {2, 3}, dx[2] = {1, 1};
  void *tape[2] = {malloc(size), malloc(size)};
  for (int i = 0; i < 2; i++)
    __enzyme_augmentfwd((void *)cube, enzyme_allocated, size, enzyme_tape, tape[i], x + i, dx + i);
  for (int i = 0; i < 2; i++) {
    __enzyme_reverse((void *)cube, enzyme_allocated, size, enzyme_tape, tape[i], x + i, dx + i);
    free(tape[i]);
  }
  EXPECT(x[0], 8);
  EXPECT(x[1], 27);
  EXPECT(dx[0], 12);
  EXPECT(dx[1], 27);
}
