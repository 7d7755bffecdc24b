// A `char` stands where a longer array would have a double. The optimiser loads it before a loop
// and stores it again inside, which is no copy of a float byte by byte.
// modes: forward
// flags: -O0
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double m0[2]; char m1; } record1;
static double buffer3[8] = {(0.582), (0.660), (0.443), (0.760), (0.693), (-0.716), (-0.821), (0.666)};
__attribute__((noinline)) void work(const double *x, double *y, const double *c, int n) {
  double s = x[0], u = x[1];
  int m = n / 2;
  record1 r6 = (record1){{s, u}, 4};
  for (int i7 = (n + 0); i7 >= 0; i7--) {
    {
      struct link10 { double value; struct link10 *next; } *head11 = 0, *link10;
      for (int i9 = 0; i9 < ((i7 + i7) % 8); i9++) {
        link10 = malloc(sizeof *link10);
        *link10 = (struct link10){(r6.m0[((3 * i7 + 1) % 2)] * tanh(y[2])), head11};
        head11 = link10;
      }
      while ((link10 = head11)) {
        link10->value += 0.3 * cos(u);
        head11 = link10->next;
        free(link10);
      }
    }
    r6.m0[((int)(3.7 + 2.9 * sin(c[0])) % 2)] = (0.6 * atan(s));
    for (int i14 = 0; i14 < 6 && ((7 - i7) > 2); i14++) {
      buffer3[(r6.m1 % 8)] = u;
      {
        float a16[8 + (i14 + 0)];
        memset(a16, 0, 8 * sizeof *a16);
        r6 = (record1){{s, a16[(r6.m1 % 8)]}, (r6.m1 % 8)};
        r6 = r6;
      }
    }
  }
  y[0] += s * u;
  y[0] += r6.m0[1];
}

void kernel(const double *x, double *y) {
  for (int i = 0; i < 4; i++) y[i] = x[i + 4];
  volatile int n = 5 + (x[0] > 1);
  work(x, y, x + 3, n);
}
