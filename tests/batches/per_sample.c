// Per-sample gradients, whose tapes, blocks and arrays of run-time size are interleaved.
#include <string.h>

#include "../programs/expect.h"

extern int enzyme_const, enzyme_dup, enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;
void __enzyme_autodiff(void *, ...);
void __enzyme_batch(void *, ...);

enum { LANES = 4, MOST = 9 };

// The tape has frames that point to columns, and the branches that were taken.
static double loss(const double *rates, const double *sample, int count) {
  double *levels = calloc(count, sizeof *levels), last[count], sum = 0;
  for (int t = 0; t < count; t++) {
    double dose = sample[t];
    for (int k = 0; k < count; k++) {
      last[k] = levels[k] > 0.4 ? sqrt(levels[k]) : levels[k] * levels[k];
      levels[k] += dose - rates[k] * last[k];
      dose = last[k] / 3 + 0.1;
    }
    sum += last[count - 1 - t] * dose + last[1];
  }
  free(levels);
  return sum;
}

static void gradient(const double *rates, const double *sample, int count, double *slopes) {
  __enzyme_autodiff(loss, enzyme_dup, rates, slopes, enzyme_const, sample, count);
}

static volatile int counts[LANES] = {MOST, 2, 7, 5};

int main(void) {
  double rates[MOST], samples[LANES][MOST], got[LANES][MOST], want[LANES][MOST];
  for (int k = 0; k < MOST; k++) rates[k] = 0.1 + 0.3 * drand48();
  for (int i = 0; i < LANES * MOST; i++) samples[i / MOST][i % MOST] = drand48();
  for (int uneven = 0; uneven < 2; uneven++) {
    memset(got, 0, sizeof got), memset(want, 0, sizeof want);
#define BATCH(...)                                                                            \
  __enzyme_batch(gradient, enzyme_width, LANES, enzyme_scalar, rates, enzyme_buffer,          \
                 sizeof samples[0], enzyme_vector, samples, __VA_ARGS__, enzyme_buffer,       \
                 sizeof got[0], enzyme_vector, got)
    if (uneven) BATCH(enzyme_vector, counts[0], counts[1], counts[2], counts[3]);
    else BATCH(enzyme_scalar, counts[0]);
    for (int i = 0; i < LANES; i++) gradient(rates, samples[i], counts[i * uneven], want[i]);
    EXPECT(memcmp(got, want, sizeof got), 0);
    EXPECT(got[2][1] != 0, 1);
  }
}
