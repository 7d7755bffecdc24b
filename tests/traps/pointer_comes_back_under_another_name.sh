#!/bin/sh
# A pointer to derivatives that passes through memory behind a global pointer stops the program.
# One that is stored there and never followed again does not.
cat > case.c <<'END'
#include <stdlib.h>
double __enzyme_autodiff(void *, ...);
struct { double *state, *table; } *context;
__attribute__((noinline)) static void put(double *state) { context->state = state; }
__attribute__((noinline)) static double state(int k) { return context->state[k]; }
__attribute__((noinline)) static double table(int k) { return context->table[k]; }
__attribute__((noinline)) static void set(double x) { context->state[0] = x; }
static double unread(double x) { double v[] = {x * x, x}; put(v); return table(0) * v[0]; }
static double read(double x) { double v[] = {x * x, x}; put(v); return state(0) * x; }
static double written(double x) { double v[] = {1, 2}; put(v); set(x * x); return v[0] * x; }
int main(int count, char **) {
  context = malloc(sizeof *context);
  context->table = (double[]){3};
  if (count == 1) return __enzyme_autodiff(unread, 2.0) != 12;
  return (count == 2 ? __enzyme_autodiff(read, 2.0) : __enzyme_autodiff(written, 2.0)) != 12;
}
END
gradalog cc -O2 -std=c23 case.c -o case && ./case || exit 1
for arguments in 'read' 'is written'; do
  ! ./case $arguments 2> log && grep -q 'case.c:4: .*has no shadow' log || exit 1
done
