// The check at run time is exact for these loops, which write y[0] to y[n - 1]: lanes whose rows
// touch run side by side, and lanes whose rows share an element run in turn.
// With a rule that calls `witness` stateless, the order of its calls shows which of the two it was.
#include <string.h>

#include "../programs/expect.h"

extern int enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;
void __enzyme_batch(void *, ...);
void witness(int lane);
int witnessed(void);

#define MIX(place) (place) = 0.5 * (place) + lane
#define FORM(name, loop) \
  static void name(double *y, int lane, int n) { witness(lane); loop; witness(lane); } \
  static void name##_batch(double *y, long stride, int n) { \
    __enzyme_batch(name, enzyme_width, 2, enzyme_buffer, 8 * stride, y, 1, 2, enzyme_scalar, n); \
  }
#define FORMS(each) \
  each(up, for (int i = 0; i < n; i++) MIX(y[i])) \
  each(down, for (int i = n - 1; i >= 0; i--) MIX(y[i])) \
  each(from_one, for (long i = 1; i <= n; i++) MIX(y[i - 1])) \
  each(mirrored, for (int i = 0; i < n; i++) MIX(y[n - 1 - i])) \
  each(pointer, for (double *p = y; p < y + n; p++) MIX(*p)) \
  each(paced, for (int left = n; left > 0; left--, y++) MIX(*y)) \
  each(matrix, for (int i = 0; i < n / 3; i++) for (int j = 0; j < 3; j++) MIX(y[3 * i + j])) \
  each(pairs, for (int i = n - 2; i >= 0; i -= 2) (MIX(y[i]), MIX(y[i + 1]))) \
  each(filled, memset(y, lane, n * sizeof *y))
FORMS(FORM)

static void check(void plain(double *, int, int), void batch(double *, long, int), int form) {
  volatile int n = 6;
  for (long stride = -7; stride <= 7; stride++) {
    double got[24], want[24];
    for (int i = 0; i < 24; i++) got[i] = want[i] = i;
    plain(want + 8, 1, n);
    plain(want + 8 + stride, 2, n);
    witnessed();
    batch(got + 8, stride, n);
    EXPECT(1e4 * form + witnessed(), 1e4 * form + (labs(stride) >= n ? 1212 : 1122));
    EXPECT(memcmp(got, want, sizeof got), 0);
  }
}

int main(void) {
  int number = 0;
#define CHECK(name, loop) check(name, name##_batch, ++number);
  FORMS(CHECK)
}
