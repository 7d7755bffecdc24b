// Schedules, and the clauses that say whose a variable is.
// flags: -fopenmp
#include <math.h>
#include <omp.h>
#include <stdlib.h>

typedef struct { double sum, squares; } Moments;
#pragma omp declare reduction(merge:Moments : omp_out.sum += omp_in.sum, omp_out.squares += omp_in.squares) \
    initializer(omp_priv = {0, 0})

static double table[40], own;
#pragma omp threadprivate(own)
static double *work;  // It leads to memory without a shadow.
__attribute__((constructor)) static void set_up(void) { work = calloc(40, sizeof *work); }

static void schedules(const double *x, double *y) {
  double weights[8], last = 0, least = 10;
  for (int k = 0; k < 8; k++) weights[k] = x[k] * x[7 - k];
#pragma omp parallel firstprivate(weights)
  {
#pragma omp for schedule(static, 3)
    for (int i = 0; i < 40; i++) table[i] = sin(weights[i % 8] + i);
#pragma omp for schedule(dynamic) lastprivate(last) reduction(min : least)
    for (unsigned long i = 1; i < 40; i++) {
      work[i] = last = table[i] * table[i - 1];
      least = fmin(least, i + x[i % 3]);
    }
  }
  Moments moments = {x[0], 0};
#pragma omp parallel for schedule(runtime) reduction(merge : moments) if (x[0] > 1)
  for (int i = 1; i < 40; i++) moments.sum += work[i], moments.squares += work[i] * work[40 - i];
  y[0] = last * least + moments.sum * moments.squares / 100;
}

static void copies(const double *x, double *y) {
  double total = 0, chain = x[2];
  own = x[0] * x[1];
#pragma omp parallel copyin(own) num_threads(3)
  {
    double chosen;
#pragma omp single copyprivate(chosen)
    chosen = cos(x[3]);
    own *= chosen + omp_get_thread_num();
#pragma omp for ordered schedule(dynamic)
    for (int i = 0; i < 12; i++) {
      double term = x[i % 8] * chosen;
#pragma omp ordered
      chain = sin(chain + term);
    }
  }
#pragma omp parallel reduction(+ : total) num_threads(3)
  {
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < 4; i++) total += x[i] * x[4];
    total += own * own;
  }
  y[1] = total, y[2] = chain;
}

static void atomics(const double *x, double *y) {
  double product = x[0], sum = 0, message = 0, received = 0, before;
  int is_sent = 0;
#pragma omp parallel num_threads(3) private(before)
  {
#pragma omp for
    for (int i = 0; i < 60; i++) {
#pragma omp atomic
      product *= 1 + 0.01 * (x[i % 8] - (i % 2 ? 0 : 0.713));
#pragma omp atomic capture
      before = sum += x[i % 5] / 60;
#pragma omp atomic
      sum -= x[1] / 100;
    }
    if (omp_get_thread_num() == omp_get_num_threads() - 1) {
      message = sum * x[5];
#pragma omp atomic write release
      is_sent = 1;
    }
#pragma omp masked
    {
      for (int seen = 0; !seen;) {
#pragma omp atomic read acquire
        seen = is_sent;
      }
      received = message * message;
    }
  }
  y[3] = product + received;
}

void kernel(const double *x, double *y) {
  schedules(x, y), copies(x, y), atomics(x, y);
}
