// A double that an atomic operation writes has the derivative of the value that was written, and
// the operation stays atomic.
// flags: -pthread
#include <pthread.h>
#include <stdatomic.h>

#include "../expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

static double exchanges(double x) {
  _Atomic double cell = x * x;
  double square = atomic_exchange(&cell, 2.0), two = atomic_exchange(&cell, x * x * x);
  double expected = 0;
  if (atomic_compare_exchange_strong(&cell, &expected, 5.0)) return 0;
  double cube = expected;
  while (!atomic_compare_exchange_weak(&cell, &expected, 7.0)) {}
  return square + two * x + cube + x * atomic_load(&cell); // x^3 + x^2 + 9 x
}

static double sums(double x) {
  _Atomic double cell = x;
  _Atomic float single = 0;
  atomic_store(&cell, 1.0);
  for (int i = 0; i < 3; i++) cell += x * x, single += (float)x;
  cell -= x;
  cell *= x;
  return cell + atomic_exchange(&single, 0); // 3 x^3 - x^2 + 4 x
}

static double pointers(double x) {
  double first = x, second = x * x;
  _Atomic(double *) chosen = &first;
  double *old = atomic_exchange(&chosen, &second);
  return *old * *atomic_load(&chosen); // x^3
}

static double all(double x) { return exchanges(x) + 10 * sums(x) + 100 * pointers(x); }
static double slope(double x) { return __enzyme_autodiff(all, x); }

static _Atomic double calls;
static double counted(double x) { return calls += 1, x * x; }

static void *count(void *unused) {
  for (int i = 0; i < 100000; i++) EXPECT(__enzyme_fwddiff(counted, 3.0, 1.0), 6);
  return unused;
}

int main(void) {
  EXPECT(slope(2), 25 + 360 + 1200);
  EXPECT(__enzyme_fwddiff(all, 2.0, 1.0), 25 + 360 + 1200);
  EXPECT(__enzyme_fwddiff(slope, 2.0, 1.0), 14 + 340 + 1200);
  EXPECT(__enzyme_autodiff(slope, 2.0), 14 + 340 + 1200);
  pthread_t other;
  pthread_create(&other, 0, count, 0);
  count(0);
  pthread_join(other, 0);
  EXPECT(calls, 200000);
}
