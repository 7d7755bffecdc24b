// Values that no vector register holds, casts between shapes, and libm's writes through pointers.
#include <stdbool.h>
#include <string.h>

#include "../programs/expect.h"

typedef struct { double lane[3]; } three;
typedef float pair __attribute__((vector_size(8)));
extern int enzyme_width, enzyme_scalar;
three __enzyme_batch(void *, ...);

static double wide(double x, bool flip) {
  long double y = (long double)x / 3;
  return flip ? (double)sinl(y) : (double)(y * y);
}

static double reshaped(double x) {
  pair halves = {x, x + 1};
  halves *= halves;
  memcpy(&x, &halves, sizeof x);
  return x;
}

static double whole_part(double x, double *whole) {
  double before = *whole;
  return modf(x, whole) + before;
}

int main(void) {
  volatile double a = 1.5, b = 2.25, c = 4.75;
  three r = __enzyme_batch(wide, enzyme_width, 3, a, b, c, true, false, true);
  EXPECT(r.lane[0] == wide(a, true) && r.lane[1] == wide(b, false), 1);
  r = __enzyme_batch(reshaped, enzyme_width, 3, a, b, c);
  EXPECT(r.lane[0] == reshaped(a) && r.lane[2] == reshaped(c), 1);
  double whole = 0;
  r = __enzyme_batch(whole_part, enzyme_width, 3, a, b, c, enzyme_scalar, &whole);
  EXPECT(r.lane[0] + 10 * r.lane[1] + 100 * r.lane[2] + 1000 * whole, 0.5 + 12.5 + 275 + 4000);
}
