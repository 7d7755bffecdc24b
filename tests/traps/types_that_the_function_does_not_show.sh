#!/bin/sh
# Bytes have a type that no access at their offset shows. The derivative is right, or the program
# stops.
set -e
stops() {
    status=0
    "$@" 2> log || status=$?
    [ $status = 134 ]
    grep 'gradalog: .*: \(the same bytes hold\|a copy moves\)' log
}

cat > case.c <<'END'
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
double __enzyme_autodiff(void *, ...);
#define APART static __attribute__((noinline))
APART void put(double **slot, double *p) { *slot = p; }
APART double get(double **slot) { return **slot; }
APART void put_float(float *slot, float v) { *slot = v; }
APART float get_float(float *slot) { return *slot; }
APART void copy_bytes(void *to, void *from, int bytes) { memcpy(to, from, bytes); }

double walked(double *x, int n) {
  double *block = malloc(32), *copy = malloc(32), sum = 0;
  put_float((void *)(block + 3), x[1]);
  double s = get_float((void *)(block + 3));
  for (double *p = block; p != block + n; p++) *p = s * *x++;
  memcpy(copy, block, 8 * n);
  for (double *p = block, *q = copy; p != block + n; p++, q++) sum += *p + *q;
  free(block), free(copy);
  return sum;
}

double filled(double *x, int n) {
  double *block = malloc(32), *copy = malloc(32), *other = malloc(32), sum = 0;
  put_float((void *)block, x[1]);
  double s = get_float((void *)block);
  copy_bytes(block, x, 8 * n);
  copy_bytes(copy, block, 8 * n);
  copy_bytes(other, block, 8 * n);
  for (int i = 0; i < n; i++) sum += s * (copy[i] + other[i]);
  free(block), free(copy), free(other);
  return sum;
}

double filled_behind(double *x, int n) {
  double *block = malloc(32), *copy = malloc(32), *other = malloc(32), sum = 0;
  put_float((void *)(block + 3), x[1]);
  double s = get_float((void *)(block + 3));
  copy_bytes(block, x, 8 * n);
  copy_bytes(copy, block, 8 * n);
  copy_bytes(other, block, 8 * n);
  for (int i = 0; i < n; i++) sum += s * (copy[i] + other[i]);
  free(block), free(copy), free(other);
  return sum;
}

double float_then_pointer(void *y, double *x) {
  double s = get_float(y);
  put(y, x);
  return get(y) * s;
}

void indexed(void *in, void *out, int bytes, int n) {
  memcpy(out, in, bytes);
  for (int i = 0; i < n; i++) ((double *)out)[i] *= 2;
}

int main(int count, char **words) {
  double *x = mmap(0, 64, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  double *dx = x + 4, y = 0, dy = 0;
  for (int i = 0; i < 4; i++) x[i] = 2 + i;
  int n = atoi(words[2]);
  struct { double a; float b[2]; } in = {1, {2, 3}}, out, d_in = {0, {n, n}}, d_out = {1, {1, 2}};
  switch (words[1][0]) {
  case 'w': __enzyme_autodiff(walked, x, dx, n); break;
  case 'f': __enzyme_autodiff(filled, x, dx, n); break;
  case 'b': __enzyme_autodiff(filled_behind, x, dx, n); break;
  case 'l':
    put_float((void *)&y, 7);
    __enzyme_autodiff(float_then_pointer, &y, &dy, x, dx);
    return dx[0] != 7 || get_float((void *)&dy) != 2;
  case 'i':
    __enzyme_autodiff(indexed, &in, &d_in, &out, &d_out, 13 + count, count - 2);
    return d_in.a != 2 || d_in.b[0] != 1 + n || d_in.b[1] != 2 + n;
  }
  return dx[0] != 6 || dx[1] != 6 + n * (n + 3) || dx[n - 1] != 6;
}
END
gradalog cc -O2 case.c -o case
./case walked 3
./case behind 3
./case indexed 0
stops ./case walked 4
./case filled 4
./case behind 4
stops ./case low 0
stops ./case indexed 1

cat > typed.c <<'END'
#include <string.h>
double __enzyme_autodiff(void *, ...);

void typed(double *in, double *out, int bytes) {
  memcpy(out, in, bytes);
  *out *= 2;
}

int main(int count, char **words) {
  int n = count - 1;
  struct { double a; float b[2]; } in = {1, {2, 3}}, out, d_in = {0, {n, n}}, d_out = {1, {1, 2}};
  __enzyme_autodiff(typed, &in, &d_in, &out, &d_out, 16 + count / 8);
  return d_in.a != 2 || d_in.b[0] != 1 + n || d_in.b[1] != 2 + n;
}
END
$CC -O1 -S -emit-llvm typed.c
gradalog cc -O2 typed.ll -o typed
./typed
stops ./typed again
