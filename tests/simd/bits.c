// Scalar code on the bits of floats, as mathematical libraries write it.
#define STEP 1e-5
#define TOLERANCE 1e-7
#include "check.h"
#include <stdint.h>

#define APART static __attribute__((noinline))
typedef union { double real; uint64_t bits; } word;
static uint64_t bits(double x) { return (word){.real = x}.bits; }
static double real(uint64_t n) { return (word){.bits = n}.real; }

static double series(double r) { return 1 + r * (1 + r * (0.5 + r / 6)); }

static double exp_by_shift(double x) {
  double shifted = x * M_LOG2E + 0x1.8p52, whole = shifted - 0x1.8p52;
  return series(x - whole * M_LN2) * real((bits(shifted) + 1023) << 52);
}

static double exp_by_sum(double x) {
  volatile double shifted = x * M_LOG2E + 0x1.8p52;
  return real(bits(series(x - (shifted - 0x1.8p52) * M_LN2)) + (bits(shifted) << 52));
}

static double exp_by_table(double x) {
  static const uint64_t table[2] = {0x3ff0000000000000, 0x3feea09e667f3bcd};
  double shifted = x + 0x1.8p51, r = x - (shifted - 0x1.8p51);
  return series(r * M_LN2) * real(table[bits(shifted) % 2] + (bits(shifted) << 51));
}

static double fraction(double x) {
  double magic = copysign(0x1p52, x);
  return x - ((x + magic) - magic);
}

static double long_fraction(long double x) { return x - ((x + 0x1.8p63L) - 0x1.8p63L); }

static double log_by_mask(double x) {
  double m = real((bits(x) & 0x800fffffffffffff) | 0x3fe0000000000000);
  return log(m) + ((int)(bits(x) >> 52 & 0x7ff) - 1022) * M_LN2;
}

static double log_by_offset(double x) {
  uint64_t moved = bits(x) - 0x3fe6a09e667f3bcd;
  return log(real((moved & 0xfffffffffffff) + 0x3fe6a09e667f3bcd)) + ((int64_t)moved >> 52) * M_LN2;
}

static double log_by_difference(double x) {
  uint64_t moved = bits(x) - 0x3fe6000000000000;
  return log(real(bits(x) - (moved & 0xfffull << 52))) + ((int64_t)moved >> 52) * M_LN2;
}

APART double blend(uint64_t mask, double a, double b) {
  return real((bits(a) & mask) | (bits(b) & ~mask));
}
APART double flip(double x, uint64_t sign) { return real(bits(x) ^ sign); }

APART void scale_all(double *a, int n, int64_t k) {
  for (int i = 0; i < n; i++) a[i] = real(bits(a[i]) + ((uint64_t)(k + i % 3) << 52));
}

static double hidden(double x, double y) {
  __asm__("" : "+g"(x));
  __asm__ volatile("# nothing" : "+m"(y) : : "memory");
  double product = x * y;
  __asm__ volatile("" : : "r"(&product) : "memory");
  return product;
}

static volatile int length = N;
static volatile uint64_t masks[3] = {0, -1, 1ull << 63};

static int kernel(const double *x, double *y) {
  double *out = y, copy[N], sum = 0;
  int n = length;
  *out++ = exp_by_shift(3 * x[0] - x[1]);
  *out++ = exp_by_sum(x[2] - 2 * x[3]);
  *out++ = exp_by_table(x[4] * x[5] * 3);
  *out++ = fraction(5 * x[0]) * fraction(-7 * x[1]);
  *out++ = long_fraction(3 * x[6]) * x[6];
  *out++ = log_by_mask(1e30 * x[7]) + log_by_mask(1e-30 * x[8]);
  *out++ = log_by_offset(100 * x[9]) + log_by_offset(x[10]);
  *out++ = log_by_difference(x[11] * x[12] / 50);
  *out++ = blend(masks[0], x[0], x[1] * x[2]) * blend(masks[1], -x[3], NAN);
  *out++ = blend(masks[1], x[4] - point[4], x[5]) + blend(masks[0], x[6], 1);
  *out++ = flip(x[13], masks[2]) * flip(x[14], masks[0]);
  *out++ = hidden(x[14], x[15]);
  *out++ = real(bits(1e-100 * x[1]) + (332ull << 52));
  *out++ = real(bits(x[0]) + bits(x[1]) - bits(1));
  // An offset that is no magic number keeps its slope.
  *out++ = (x[2] + 273.15) - 273.15;
  for (int i = 0; i < n; i++) copy[i] = x[i] * x[n - 1 - i];
  scale_all(copy, n, -2);
  for (int i = 0; i < n; i++) sum += exp_by_sum(copy[i]) * log_by_mask(x[i] + 2);
  *out++ = sum;
  for (int i = 0; i < n; i++) *out++ = exp_by_shift(x[i]) * log_by_offset(x[i]);
  return out - y;
}

int main(void) { return check(); }
