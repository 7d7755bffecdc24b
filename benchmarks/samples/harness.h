/* Times the gradient of `loss` in shared parameters, for each of many samples. Prints the seconds for
 * each sample, then a sum of all the gradients.
 *
 * A kernel's file defines PARAMETERS, LENGTH and `loss`, whose `sample` has LENGTH numbers from 0 to 1.
 * With -DWIDTH, a pass is a loop of batches, and they are first held to plain calls. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SAMPLES = 512, PASSES = 15 };

extern int enzyme_const, enzyme_dup, enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;
void __enzyme_autodiff(void *, ...);
void __enzyme_batch(void *, ...);

static double loss(const double *parameters, const double *sample, int length);

static void gradient(const double *parameters, const double *sample, int length, double *slopes) {
  __enzyme_autodiff((void *)loss, enzyme_dup, parameters, slopes, enzyme_const, sample, length);
}

static double *parameters, (*samples)[LENGTH];
static volatile int shared_length = LENGTH;

static __attribute__((noinline)) void plain_pass(double (*slopes)[PARAMETERS], int length) {
  for (int i = 0; i < SAMPLES; i++) gradient(parameters, samples[i], length, slopes[i]);
}

#ifdef WIDTH
static __attribute__((noinline)) void timed_pass(double (*slopes)[PARAMETERS], int length) {
  for (int i = 0; i < SAMPLES; i += WIDTH)
    __enzyme_batch((void *)gradient, enzyme_width, WIDTH, enzyme_scalar, parameters, enzyme_buffer,
                   sizeof *samples, enzyme_vector, samples[i], enzyme_scalar, length, enzyme_buffer,
                   sizeof *slopes, enzyme_vector, slopes[i]);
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
  static double plain[SAMPLES][PARAMETERS], slopes[SAMPLES][PARAMETERS];
  double best = 1e9, sum = 0;
  parameters = malloc(PARAMETERS * sizeof *parameters), samples = malloc(SAMPLES * sizeof *samples);
  for (int k = 0; k < PARAMETERS; k++) parameters[k] = 0.1 + 0.3 * drand48();
  for (int i = 0; i < SAMPLES; i++)
    for (int k = 0; k < LENGTH; k++) samples[i][k] = drand48();
  plain_pass(plain, shared_length);
  for (int pass = 0; pass < PASSES; pass++) {
    memset(slopes, 0, sizeof slopes);
    double start = now();
    timed_pass(slopes, shared_length);
    double took = now() - start;
    if (took < best) best = took;
  }
  if (memcmp(slopes, plain, sizeof plain)) {
    fputs("the batch differs from plain calls\n", stderr);
    return 1;
  }
  for (int i = 0; i < SAMPLES; i++)
    for (int k = 0; k < PARAMETERS; k++) sum += slopes[i][k];
  printf("%g %.17g\n", best / SAMPLES, sum);
}
