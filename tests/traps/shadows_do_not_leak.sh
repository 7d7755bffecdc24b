#!/bin/sh
# Shadows that nobody can reach after the request are freed, also when an exception ends it.
cat > case.cpp <<'END'
#include <malloc.h>
#include <cstdio>
#include <cstdlib>
struct lanes { double lane[2]; };
struct taped { void *tape; double value; };
extern int enzyme_width, enzyme_const;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
lanes __enzyme_fwddiff2(void *, ...);

__attribute__((noinline)) static double use(double *work, double x, int n) {
  if (x < 0) throw 1;
  double sum = 0;
  for (int i = 0; i < n; i++) work[i] = x;
  for (int i = 0; i < n; i++) sum += work[i] * work[n - 1 - i];
  return sum / n;
}
struct block {
  double *data;
  block(int n) : data((double *)malloc(8 * n)) {}
  ~block() { free(data); }
};
static double *kept;
static double f(double x, double **owner, int n) {
  block own(n), grown(n);
  double sum = use(own.data, 1 + x * x, n) + use(grown.data, 2 + x * x, n);
  grown.data = (double *)realloc(grown.data, 16 * n);
  sum = 0 * sum + grown.data[1];
  for (int k = 0; k < 2; k++) {
    free(kept);
    double *work = kept = (double *)malloc(8 * n);
    sum += use(work, x * x, n) / (x * x);
  }
  free(*owner);
  double *work = *owner = (double *)malloc(8 * n);
  return sum + use(work, x, n) + use(own.data, x, n); // 5 x^2 + 2
}
static double slope(double x, int n) {
  return __enzyme_fwddiff((void *)+[](double x, int n) { return use(block(n).data, x, n); }, x, 1.0, n);
}

static int run(double x, int n) {
  static double *owner;
  int right = 0;
  auto attempt = [&](auto derivative, double want) {
    try { double got = derivative(); right += got > want - 1e-9 && got < want + 1e-9; }
    catch (int) { right += x < 0; }
  };
  attempt([&] { return __enzyme_autodiff((void *)f, x, enzyme_const, &owner, n); }, 10 * x);
  attempt([&] { return __enzyme_fwddiff((void *)f, x, 1.0, enzyme_const, &owner, n); }, 10 * x);
  attempt([&] {
    return __enzyme_fwddiff2((void *)f, enzyme_width, 2, x, 1.0, 2.0, enzyme_const, &owner, n).lane[1];
  }, 20 * x);
  attempt([&] { return __enzyme_autodiff((void *)slope, x, n); }, 2);
  return right == 4;
}

int main(int count, char **) {
  int n = 299 + count, right = run(3, n) && run(-3, n);
  long before = mallinfo2().uordblks;
  for (int k = 0; k < 200; k++) right &= run(3, n) && run(-3, n);
  long grown = (long)mallinfo2().uordblks - before;
  printf("%s; the heap grew by %ld bytes\n", right ? "right" : "wrong", grown);
  return !right || grown > 20000;
}
END
gradalog cc -O2 case.cpp -o case && ./case
