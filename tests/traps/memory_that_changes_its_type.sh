#!/bin/sh
# Memory is used as one type and then as another. The derivative is right, or the program stops.
set -e
cat > case.c <<'END'
#include <stdlib.h>
#include <string.h>
double __enzyme_autodiff(void *, ...);

#define APART static __attribute__((noinline))
APART void put(double **slot, double *p) { *slot = p; }
APART double get(double **slot) { return **slot; }
APART void put_float(float *slot, float v) { *slot = v; }
APART float get_float(float *slot) { return *slot; }

void pointer_then_doubles(double *x, void *y, int n) {
  double *block = malloc(8 * n);
  put((void *)block, x + 1);
  double s = get((void *)block);
  for (int i = 0; i < n; i++) block[i] = s * x[i];
  memcpy(y, block, 8 * n);
  free(block);
}

double float_then_doubles(double *x, int n, int again) {
  double *block = malloc(8 * n), *copy = malloc(8 * n), sum = 0;
  put_float((void *)block, x[1]);
  double s = get_float((void *)block);
  for (int i = 0; i < n; i++) block[i] = s * x[i];
  memcpy(copy, block, 8 * n);
  for (int i = 0; i < n; i++) sum += copy[i] + (again ? block[i] : 0);
  free(block), free(copy);
  return sum;
}

double float_behind_doubles(double *x, int n) {
  double *block = malloc(32), *copy = malloc(32), sum = 0;
  put_float((void *)(block + 3), x[1]);
  double s = get_float((void *)(block + 3));
  for (int i = 0; i < n; i++) block[i] = s * x[i];
  memcpy(copy, block, n < 3 ? 24 : 32);
  for (int i = 0; i < n; i++) sum += copy[i] + block[i];
  free(block), free(copy);
  return sum;
}

void partly_seen(void *in, void *out, int bytes) {
  memcpy(out, in, bytes);
  *(double *)out *= 2;
}

double pointers_into_doubles(double *x, double *work, int n) {
  double *rows[4] = {x, x + 1, x + 2, x + 3}, *back[4];
  memcpy(work, rows, n * sizeof *rows);
  memmove(work, work + 1, (n - 1) * sizeof *rows);
  memcpy(back, work, (n - 1) * sizeof *rows);
  return *back[0] * *back[n - 2];
}

double pointers_out_of_doubles(double *work, int n) {
  double *back[4];
  memcpy(back, work, n * sizeof *back);
  return *back[0] * *back[n - 1];
}

void pointer_over_seed(double *x, void *y) {
  put(y, x + 1);
  *(double *)y = get(y) * x[0];
}

double float_then_pointer(void *y, double *x) {
  double s = get_float(y);
  put(y, x);
  return get(y) * s;
}

double pointer_then_double(void *y) {
  double s = get(y);
  *(double *)y = s * s;
  return *(volatile double *)y * 3;
}

int main(int count, char **words) {
  double x[4] = {2, 3, 4, 5}, dx[4] = {0}, *y = calloc(4, 8), *dy = calloc(4, 8);
  double *rows[4] = {x, x + 1, x + 2, x + 3}, *d_rows[4] = {dx, dx + 1, dx + 2, dx + 3};
  int n = count + 2;
  switch (atoi(words[1])) {
  case 0:
    for (int i = 0; i < 4; i++) dy[i] = 1;
    __enzyme_autodiff(pointer_then_doubles, x, dx, y, dy, n);
    return dx[0] != 3 || dx[1] != 17;
  case 1:
    __enzyme_autodiff(float_then_doubles, x, dx, n, 0);
    return dx[0] != 3 || dx[1] != 17;
  case 2:
    memcpy(y, rows, 8), memcpy(dy, d_rows, 8);
    __enzyme_autodiff(pointer_then_double, y, dy);
    return dx[0] != 12;
  case 3:
    __enzyme_autodiff(float_then_doubles, x, dx, n, 1);
    return dx[0] != 6 || dx[1] != 34;
  case 4:
    __enzyme_autodiff(pointers_into_doubles, x, dx, y, dy, n);
    return dx[1] != 5 || dx[3] != 3;
  case 5:
    memcpy(y, rows, 32), memcpy(dy, d_rows, 32);
    __enzyme_autodiff(pointers_out_of_doubles, y, dy, n);
    return dx[0] != 5 || dx[3] != 2;
  case 6:
    dy[0] = 1;
    __enzyme_autodiff(pointer_over_seed, x, dx, y, dy);
    return dx[0] != 3 || dx[1] != 2;
  case 7:
    put_float((void *)y, 7);
    __enzyme_autodiff(float_then_pointer, y, dy, x, dx);
    return dx[0] != 7 || get_float((void *)dy) != 2;
  case 10:
    __enzyme_autodiff(float_behind_doubles, x, dx, n - 1);
    return dx[0] != 6 || dx[1] != 24;
  case 11:
    __enzyme_autodiff(float_behind_doubles, x, dx, n);
    return dx[3] != 6 || dx[1] != 34;
  case 8:
  case 9: {
    int before = atoi(words[1]) - 8;
    struct { double a; float b[3]; } in = {1, {2, 3, 4}}, out, d_in = {0, {before, before, 0}},
                                     d_out = {1, {1, 2, 3}};
    __enzyme_autodiff(partly_seen, &in, &d_in, &out, &d_out, 16 + n);
    return d_in.a != 2 || d_in.b[0] != 1 + before || d_in.b[1] != 2 + before || d_in.b[2] != 3;
  }
  }
  return 2;
}
END
gradalog cc -O2 case.c -o case
for right in 0 1 2 3 8 10; do ./case $right; done
for stopped in 4 5 6 7 9 11; do
    status=0
    ./case $stopped 2> log || status=$?
    [ $status = 134 ]
    grep 'gradalog: .*case\.c:[0-9]*: \(the same bytes hold\|a copy moves\)' log
done
