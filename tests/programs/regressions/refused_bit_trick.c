// The inverse square root by its bits, a logarithm read off the bits, and a copy byte by byte.
// refuse: refused_bit_trick\.c:17: in `rough_root`.*integer
// refuse: refused_bit_trick\.c:24: in `rough_log`.*integer
// refuse: in `byte_by_byte`
#include <stdint.h>
#include <string.h>

double __enzyme_autodiff(void *, ...);

__attribute__((noinline)) static uint64_t to_bits(double v) {
  uint64_t bits;
  memcpy(&bits, &v, sizeof bits);
  return bits;
}

static double rough_root(double x) {
  uint64_t bits = 0x5FE6EB50C7B537A9 - (to_bits(x) >> 1);
  double y;
  memcpy(&y, &bits, sizeof y);
  return y * (1.5 - 0.5 * x * y * y);
}

static double rough_log(double x) {
  return (double)(int64_t)to_bits(x) * 1.539095918623324e-16 - 709.05;
}

static double byte_by_byte(double x) {
  double y;
  volatile char *to = (volatile char *)&y, *from = (volatile char *)&x;
  for (int i = 0; i < 8; i++) to[i] = from[i];
  return y * y;
}

int main(void) {
  return __enzyme_autodiff((void *)rough_root, 2.0) + __enzyme_autodiff((void *)rough_log, 2.0) +
             __enzyme_autodiff((void *)byte_by_byte, 2.0) > 0;
}
