// Interleaved locals: filled and copied with lengths that differ by lane, indexed by lane, walked
// by pointers, and handed to a callee.
#include <string.h>

#include "../programs/expect.h"

typedef struct { double lane[5]; } five;
extern int enzyme_width, enzyme_scalar;
five __enzyme_batch(void *, ...);

__attribute__((noinline)) static void smooth(double *to, const double *from, const double *end) {
  for (; from + 1 != end; from++) *to++ = 0.3 * from[0] + 0.7 * from[1];
}

static double shuffle(const double *in, double *out, long n, int byte) {
  double u[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, v[12] = {0};
  int marks[12] = {0};
  memcpy(u, in, n * sizeof *u);
  memset(marks + 1, byte, n * sizeof *marks);
  if (n != 3) smooth(v, u, u + 2 + n);
  v[byte % 12] += u[n];
  for (int i = 0; i < byte % 7; i++) (marks[i] & 1 ? u : v)[i + 1] *= 1.5;
  memcpy(out, v, 8 * sizeof *v);
  return u[2] + marks[n] + marks[n + 1];
}

int main(void) {
  double in[5][8], got[5][8], want[8];
  for (int i = 0; i < 40; i++) in[i / 8][i % 8] = sin(i);
  long n[5] = {8, 0, 3, 5, 1};
  int byte[5] = {5, 27, 0, 6, 255};
#define ALL(a) a[0], a[1], a[2], a[3], a[4]
  for (int shared = 0; shared < 2; shared++) {
    five r = shared ? __enzyme_batch(shuffle, enzyme_width, 5, ALL(in), ALL(got), enzyme_scalar, n[3],
                                     enzyme_scalar, byte[1])
                    : __enzyme_batch(shuffle, enzyme_width, 5, ALL(in), ALL(got), ALL(n), ALL(byte));
    for (int i = 0; i < 5; i++) {
      EXPECT(r.lane[i] == shuffle(in[i], want, n[shared ? 3 : i], byte[shared ? 1 : i]), 1);
      EXPECT(memcmp(got[i], want, sizeof want), 0);
    }
  }
}
