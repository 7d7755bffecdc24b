// The forms of a request, and arguments and results that the ABI splits or passes in memory.
#include <stdbool.h>
#include <string.h>

#include "../programs/expect.h"

extern int enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;

typedef struct { double x, y; } point;
typedef struct { float x, y, z; } triple;
typedef struct { double v[3]; int tag; } large;
#define RESULTS(name, type, width) struct name { type lane[width]; } __enzyme_batch_##name(void *, ...)
RESULTS(doubles, double, 3);
RESULTS(floats, float, 2);
RESULTS(triples, triple, 3);
RESULTS(larges, large, 2);
RESULTS(truths, bool, 3);
RESULTS(longs, long double, 2);
double __enzyme_batch_one(void *, ...);
void __enzyme_batch(void *, ...);

static double cross(point a, point b) { return a.x * b.y - a.y * b.x; }
static float halve(float x, char times) { return times ? x / 2 : x; }
static triple spread(float x) { return (triple){x, 2 * x, 3 * x}; }
static large turn(large l) { return (large){{l.v[1], l.v[2], l.v[0]}, l.tag + 1}; }
static bool odd(int n) { return n & 1; }
static long double third(long double x) { return x > 0 ? x / 3 : x; }
static void sum(const double *in, double *out) { *out = in[0] + in[1]; }

int main(void) {
  point p[3] = {{1, 2}, {3, 4}, {5, 7}}, q = {-1, 2};
  struct doubles d = __enzyme_batch_doubles(cross, enzyme_width, 3, p[0], p[1], p[2], enzyme_scalar, q);
  for (int i = 0; i < 3; i++) EXPECT(d.lane[i], cross(p[i], q));
  d = __enzyme_batch_doubles(cross, enzyme_vector, 1.0, 3.0, 5.0, enzyme_vector, 2.0, 4.0, 7.0,
                             enzyme_scalar, -1.0, enzyme_scalar, 2.0, enzyme_width, 3);
  for (int i = 0; i < 3; i++) EXPECT(d.lane[i], cross(p[i], q));

  struct floats f = __enzyme_batch_floats(halve, enzyme_width, 2, 3.0f, 5.0f, 1, 0);
  EXPECT(f.lane[0], 1.5);
  EXPECT(f.lane[1], 5);

  struct triples t = __enzyme_batch_triples(spread, enzyme_width, 3, 1.0, 2.0, 3.0);
  for (int i = 0; i < 3; i++) EXPECT(t.lane[i].x + 10 * t.lane[i].z, 31 * (i + 1));

  large one = {{1, 2, 3}, 10}, two = {{4, 5, 6}, 20};
  struct larges l = __enzyme_batch_larges(turn, enzyme_width, 2, one, two);
  EXPECT(l.lane[0].v[2] + l.lane[0].tag, 12);
  EXPECT(l.lane[1].v[0] + l.lane[1].tag, 26);

  struct truths b = __enzyme_batch_truths(odd, enzyme_width, 3, 1, 2, 7);
  EXPECT(b.lane[0] + 2 * b.lane[1] + 4 * b.lane[2], 5);

  struct longs e = __enzyme_batch_longs(third, enzyme_width, 2, 1.0L, -1.0L);
  EXPECT(e.lane[0] == 1.0L / 3 && e.lane[1] == -1, 1);

  EXPECT(__enzyme_batch_one(cross, p[0], q), 4);

  // Each lane reads what the one before it wrote; then the strides keep the lanes apart.
  for (volatile long stride = 1; stride <= 3; stride += 2) {
    double got[16] = {1, 1, 0, 2, 2, 0, 3, 3, 0, 4, 4}, want[16];
    memcpy(want, got, sizeof got);
    for (int i = 0; i < 4; i++) sum(want + i * stride, want + i * stride + 2);
    __enzyme_batch(sum, enzyme_width, 4, enzyme_buffer, 8 * stride, enzyme_vector, got,
                   enzyme_buffer, 8 * stride, enzyme_vector, got + 2);
    for (int i = 0; i < 16; i++) EXPECT(got[i], want[i]);
  }
}
