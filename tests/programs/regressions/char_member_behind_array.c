// A `char` stands where a longer array would have a double. The optimiser loads it before a loop
// and stores it again inside, which is no copy of a float byte by byte.
// modes: forward
#include <math.h>
#include <stdlib.h>

typedef struct { double v[2]; char at; } record;
static double last[8];

static __attribute__((noinline)) void work(const double *x, double *y, int n) {
  record r = {{x[0], x[1]}, 4};
  for (int step = n; step >= 0; step--) {
    struct link { double value; struct link *next; } *head = 0, *link;
    for (int i = 0; i < 2 * step % 8; i++) {
      link = malloc(sizeof *link);
      *link = (struct link){r.v[(3 * step + 1) % 2] * tanh(x[2]), head};
      head = link;
    }
    while ((link = head)) head = link->next, free(link);
    r.v[(int)(3.7 + 2.9 * sin(x[0])) % 2] = atan(x[3]);
    for (int i = 0; i < 6 && step < 5; i++) {
      last[r.at % 8] = x[1];
      r = (record){{x[4], x[r.at % 8]}, r.at % 8};
    }
  }
  for (int i = 0; i < 4; i++) y[i] = r.v[i % 2] * last[4];
}

void kernel(const double *x, double *y) { work(x, y, 5 + (x[0] > 1)); }
