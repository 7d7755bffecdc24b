// Without an argument, checks derivatives against closed forms. With numbers, prints the bytes that
// gradients of so many Newton steps allocate, with the mark and without.
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/expect.h"

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
extern int enzyme_const;
extern size_t allocated;

enum { N = 2000 };
static int steps_taken;

// The sum of the cube roots of p, 2 p, ... It starts from the caller's array, which has no shadow.
#define NEWTON_STEP for (int i = 0; i < N; i++) x[i] -= (x[i] - (i + 1) * p / (x[i] * x[i])) / 3
static double total(const double *x) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += x[i];
  return sum;
}

static double roots(double p, double *x, int steps) {
  for (int step = 0; step < steps; step++) NEWTON_STEP;  // fixed point of roots
  return total(x);
}

static double unmarked_roots(double p, double *x, int steps) {
  for (int step = 0; step < steps; step++) NEWTON_STEP;
  return total(x);
}

static size_t bytes_for_roots(int steps, int is_marked) {
  static double x[N];
  double want = 0;
  for (int i = 0; i < N; i++) x[i] = 10, want += cbrt((i + 1) * 2.0) / 6;
  size_t before = allocated;
  EXPECT(is_marked ? __enzyme_autodiff(roots, 2.0, enzyme_const, x, steps)
                   : __enzyme_autodiff(unmarked_roots, 2.0, enzyme_const, x, steps), want);
  return allocated - before;
}

// (10 p^2)^2, from where the last call ended. Its test is at the top.
static double slow(double p) {
  static double x;
  while (fabs(0.1 * x - p * p) > 1e-13) {  // fixed point of slow
    x = 0.9 * x + p * p;
    steps_taken++;
  }
  return x * x;
}

static double slow_adjoint(double p) { return __enzyme_autodiff(slow, p); }
static double slow_tangent(double p) { return __enzyme_fwddiff(slow, p, 1.0); }

// Implicit Euler steps of u' = -p u, with checkpoints. Each needs a square root, which is a solve too.
static double decay(double p) {
  double u = 1;
  for (int step = 0; step < 40; step++) {  // checkpoints of decay
    double next = u, last;
    do {  // fixed point of decay
      double root = p;
      while (fabs(root * root - p * p) > 1e-15)  // fixed point of decay
        root = (root + p * p / root) / 2;
      last = next;
      next = u - 0.1 * root * next;
    } while (fabs(next - last) > 1e-15);
    u = next;
  }
  return u;
}

// A yield condition may skip the loop, and a tolerance of the loop's own may be rough.
static double plastic(double stress) {
  double slip = 0;
  if (fabs(stress) - 1 > 1e-10)
    while (fabs(stress - 1 - slip) > 0.1) slip += (stress - 1 - slip) / 10;  // fixed point of plastic
  return slip;
}

int main(int count, char **words) {
  // Each starts from the same addresses, since those decide how many pages the state touches.
  for (int i = 1; i < count; i++, wait(NULL))
    if (!fork()) {
      size_t marked = bytes_for_roots(atoi(words[i]), 1);
      return printf("%zu %zu\n", marked, bytes_for_roots(atoi(words[i]), 0)) < 0;
    }
  if (count > 1) return 0;
  EXPECT(slow_adjoint(2), 3200);
  int cold = steps_taken;
  slow(0), steps_taken = 0, slow(2);
  EXPECT(cold, steps_taken);
  EXPECT(slow_adjoint(2), 3200);
  EXPECT(slow_tangent(2), 3200);
  EXPECT(__enzyme_fwddiff(slow_adjoint, 2.0, 1.0), 4800);
  EXPECT(__enzyme_autodiff(slow_tangent, 2.0), 4800);
  EXPECT(steps_taken, cold);
  EXPECT(__enzyme_autodiff(plastic, 2.0), 1);
  EXPECT(__enzyme_autodiff(decay, 0.5), -4 * pow(1.05, -41));
}
