// A struct that holds an active double behind an integer is read back from a file.
// refuse: refused_input_over_struct\.c:\d+: .*`fread` may write over floats
#include <stdio.h>

double __enzyme_autodiff(void *, ...);
typedef struct { int count; double value; } record;

__attribute__((noinline)) static double use(record *r) { return r->value * r->value * r->count; }

static double reload(double x) {
  record r = {2, x};
  double before = use(&r);
  return fread(&r, sizeof r, 1, stdin) ? before + use(&r) : before;
}

int main(void) { return __enzyme_autodiff((void *)reload, 1.5) > 0; }
