// The first lane that throws ends the batch: those before it are complete, and no later one runs.
#include "../programs/expect.h"

struct three { double lane[3]; };
extern int enzyme_width;
three __enzyme_batch(void *, ...);

static int destroyed;
struct guard { ~guard() { destroyed++; } };

__attribute__((noinline)) static double root(double x) {
  if (x < -10) throw 2;
  double r = sqrt(fabs(x));
  if (x < 0) throw 1;
  return r;
}

static double checks_first(double x, double *out) { return *out = root(x); }
static double writes_first(double x, double *out) { *out = x; return root(x); }
static double cleans_up(double x, double *) { guard g; return root(x); }
static double catches(double x, double *) {
  try { return root(x); } catch (int code) { return -code; }
}

template <double (*function)(double, double *)> static void compare(double second) {
  double x[3] = {4, second, -20 * (second < 0) + 1.0}, got[3] = {}, want[3] = {};
  three results[2] = {};
  int thrown[2] = {}, ends[2];
  for (int batched = 0; batched < 2; batched++) {
    destroyed = 0;
    try {
      three r;
      if (batched)
        r = __enzyme_batch((void *)function, enzyme_width, 3, x[0], x[1], x[2], got, got + 1, got + 2);
      else
        for (int i = 0; i < 3; i++) r.lane[i] = function(x[i], want + i);
      results[batched] = r;
    } catch (int code) {
      thrown[batched] = code;
    }
    ends[batched] = destroyed;
  }
  EXPECT(thrown[1], thrown[0]);
  EXPECT(ends[1], ends[0]);
  for (int i = 0; i < 3; i++) {
    EXPECT(got[i], want[i]);
    EXPECT(results[1].lane[i], results[0].lane[i]);
  }
}

int main() {
  for (volatile double second = -1; second < 10; second = second + 10) {
    compare<checks_first>(second);
    compare<writes_first>(second);
    compare<cleans_up>(second);
    compare<catches>(second);
  }
}
