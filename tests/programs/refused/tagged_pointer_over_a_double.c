// With a tag in its high bits, a shadow pointer would pass for an adjoint.
// refuse: may be a float with a derivative and also a pointer
#include <stdint.h>
double __enzyme_autodiff(void *, ...);
#define APART static __attribute__((noinline))
APART void put(void **slot, double *p) { *slot = (void *)((uintptr_t)p | 0x4000ull << 48); }
APART double get(void **slot) { return *(double *)((uintptr_t)*slot & ~(0xffffull << 48)); }
APART double get_double(double *slot) { return *slot; }

double double_then_pointer(void *y, double *x) {
  double s = get_double(y);
  put(y, x);
  return get(y) * s;
}

int main(void) {
  double x = 2, dx = 0, y = 7, dy = 0;
  __enzyme_autodiff(double_then_pointer, &y, &dy, &x, &dx);
}
