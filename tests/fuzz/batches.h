/* Compares a batch with plain calls in lane order, bit for bit. batches.py writes the cases. */
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 64, ROUNDS = 24 };

typedef double pair __attribute__((ext_vector_type(2)));
typedef double function(double, double, int, int, double *, double *, const double *);

/* All that a case may read or write. */
static struct state {
  double a[MOST], b[MOST], x[8 * MOST], y[8 * MOST], c[8], results[MOST], ledger, random, escaped;
  int n[MOST], m[MOST];
} now;
#define ledger now.ledger
static jmp_buf escape;

struct lane_case {
  int width;
  const char *shared; /* which of a, b, n and m are enzyme_scalar */
  int may_overlap;
  function *plain;
  void (*batch)(long stride), (*reset)(void);
};

extern int enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;

static void draw(const struct lane_case *each, int round) {
  srand48(round);
  srand(round);
  memset(&now, 0, sizeof now);
  for (double *at = now.a; at < now.results; at++) *at = 2 * drand48() - 1;
  for (int i = 0; i < MOST; i++) {
    /* In some rounds the lanes all go the same way. */
    now.n[i] = round % 6 == 5 ? round % 8 : lrand48() % 8;
    now.m[i] = round % 6 == 5 ? round / 6 : lrand48() % 8;
    if (strchr(each->shared, 'a')) now.a[i] = now.a[0];
    if (strchr(each->shared, 'b')) now.b[i] = now.b[0];
    if (strchr(each->shared, 'n')) now.n[i] = now.n[0];
    if (strchr(each->shared, 'm')) now.m[i] = now.m[0];
  }
  each->reset();
}

static struct state outcome(const struct lane_case *each, int round, int batched) {
  long stride = each->may_overlap && round % 4 == 3 ? round % 7 : 8;
  draw(each, round);
  if (setjmp(escape)) {
    now.escaped = 1;
    memset(now.results, 0, sizeof now.results);
  } else if (batched) {
    each->batch(stride * sizeof(double));
  } else {
    for (int i = 0; i < each->width; i++)
      now.results[i] = each->plain(now.a[i], now.b[i], now.n[i], now.m[i], now.x + i * stride,
                                   now.y + i * stride, now.c);
  }
  now.random = rand();
  return now;
}

static __attribute__((optnone, noinline)) int agrees(const struct lane_case *each) {
  for (int round = 0; round < ROUNDS; round++) {
    struct state want = outcome(each, round, 0), got = outcome(each, round, 1);
    const double *w = (const double *)&want, *g = (const double *)&got;
    for (int i = 0; w + i <= &want.escaped; i++)
      if (memcmp(w + i, g + i, sizeof *w) && !(isnan(w[i]) && isnan(g[i]))) {
        printf("round %d, double %d of the state: got %a, want %a\n", round, i, g[i], w[i]);
        return 0;
      }
  }
  return 1;
}
