// Compares the gradient of `model` with a central difference. What the function and
// its gradient print comes between marks. A full tape would take more than 30 MB.
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>

extern int enzyme_const, enzyme_dup;
void __enzyme_autodiff(void *, ...);

enum { CELLS = 2000, STEPS = 2000 };
static double x[CELLS], dx[CELLS];

static void mark(const char *text) {
  printf("=== %s\n", text);
  fflush(stdout);
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static double moved(double by) {
  for (int i = 0; i < CELLS; i++) x[i] = 1 + 0.3 * sin(i) + by * cos(i * i);
  return model(CELLS, STEPS, x);
}

int main(void) {
  volatile int cells = CELLS, steps = STEPS;
  double expected = (moved(1e-5) - moved(-1e-5)) / 2e-5;
  mark("function");
  moved(0);
  mark("gradient");
  long before = peak_kib();
  __enzyme_autodiff((void *)model, enzyme_const, cells, enzyme_const, steps, enzyme_dup, x, dx);
  mark("end");
  double slope = 0;
  for (int i = 0; i < CELLS; i++) slope += dx[i] * cos(i * i);
  printf("%.12g %.12g %ld\n", slope, expected, peak_kib() - before);
}
