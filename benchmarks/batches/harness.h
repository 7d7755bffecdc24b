/* Times `kernel` over many inputs and prints the seconds for each input, then a sum of the results.
 *
 * A kernel's file defines `double kernel(double a, double b, int count)` and `COUNT`, which all
 * inputs share. `a` and `b` are drawn evenly from 0 to 1. With -DWIDTH and a macro LANES that lists
 * that many elements, a pass is a loop of batches, and they are first held to plain calls. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INPUTS = 1 << 14, PASSES = 15 };

static double a[INPUTS], b[INPUTS], plain[INPUTS];
static volatile int shared_count = COUNT;

static __attribute__((noinline)) void plain_pass(double *results, int count) {
  for (int i = 0; i < INPUTS; i++) results[i] = kernel(a[i], b[i], count);
}

#ifdef WIDTH
typedef struct { double lane[WIDTH]; } lanes;
lanes __enzyme_batch(void *, ...);
extern int enzyme_width, enzyme_scalar, enzyme_vector;

static __attribute__((noinline)) void timed_pass(double *results, int count) {
  for (int i = 0; i < INPUTS; i += WIDTH) {
    lanes got = __enzyme_batch((void *)kernel, enzyme_width, WIDTH, enzyme_vector, LANES((a + i)),
                               enzyme_vector, LANES((b + i)), enzyme_scalar, count);
    memcpy(results + i, &got, sizeof got);
  }
}
#else
#define timed_pass plain_pass
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
  static double results[INPUTS];
  double best = 1e9, sum = 0;
  for (int i = 0; i < INPUTS; i++) a[i] = drand48(), b[i] = drand48();
  plain_pass(plain, shared_count);
  for (int pass = 0; pass < PASSES; pass++) {
    double start = now();
    timed_pass(results, shared_count);
    double took = now() - start;
    if (took < best) best = took;
  }
  if (memcmp(results, plain, sizeof plain)) {
    fputs("the batch differs from plain calls\n", stderr);
    return 1;
  }
  for (int i = 0; i < INPUTS; i++) sum += results[i];
  printf("%g %.17g\n", best / INPUTS, sum);
}
