// A block holds a float and then packed doubles, and is copied.
#include <stdlib.h>
#include <string.h>
double __enzyme_autodiff(void *, ...);

static __attribute__((noinline)) void copy_bytes(void *to, void *from, int bytes) {
  memcpy(to, from, bytes);
}

struct __attribute__((packed)) P { char c; double d[4]; };
double packed(double *x, int n) {
  struct P *block = malloc(40), *copy = malloc(40);
  double sum = 0;
  float f = x[1];
  copy_bytes(block->d, &f, 4);
  copy_bytes(&f, block->d, 4);
  for (int i = 0; i < n; i++) block->d[i] = f * x[i];
  copy_bytes(copy, block, 1 + 8 * n);
  for (int i = 0; i < n; i++) sum += copy->d[i];
  free(block), free(copy);
  return sum;
}

int main(int count, char **words) {
  double x[4] = {2, 3, 4, 5}, dx[4] = {0};
  __enzyme_autodiff(packed, x, dx, count + 3);
  return dx[0] != 3 || dx[1] != 17 || dx[2] != 3 || dx[3] != 3;
}
