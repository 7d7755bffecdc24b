// A float and an integer share one register, and complex floats share another.
// step: 4e-3
// tolerance: 2e-4
#include <complex.h>

typedef struct { int index; float value; } entry;
typedef struct { float value; short a, b; float other; } packed;

__attribute__((noinline)) entry larger(entry a, entry b) {
  entry best = a.value > b.value ? a : b;
  return (entry){best.index + 1, best.value * a.value};
}
__attribute__((noinline)) packed turn(packed p) { return (packed){p.other * p.a, p.b, p.a, p.value * p.value}; }

void kernel(const double *x, double *y) {
  entry best = {0, (float)x[0]};
  for (int i = 1; i < 4; i++) best = larger(best, (entry){i, (float)x[i] * 0.5f});
  packed p = turn(turn((packed){(float)x[4], 1, 2, (float)x[5]}));
  float complex z = cexpf((float)x[6] * I) / ((float)x[7] + I);
  long double complex w = csqrtl(x[0] + x[1] * I) * (x[2] - I);
  y[0] = best.value * best.index, y[1] = p.value + p.other;
  y[2] = crealf(z) * cimagf(z), y[3] = (double)cabsl(w + 1);
}
