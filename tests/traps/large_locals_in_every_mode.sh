#!/bin/sh
# Functions that fit a stack of 1 MB have derivatives that fit it too, in memory that stays bounded.
cat > case.c <<'END'
#include <alloca.h>
#include <stdio.h>
typedef struct { double lane[4]; } lanes;
extern int enzyme_width;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
lanes __enzyme_fwddiff4(void *, ...), __enzyme_autodiff4(void *, ...);

__attribute__((noinline)) static double use(double *grid, double x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) grid[i] = x;
  for (int i = 0; i < n; i++) sum += grid[i] * grid[n - 1 - i];
  return sum / n;
}
static double fixed(double x, int n) { double grid[80000]; return use(grid, x, n); }
static double in_turn(double x, int n) { return fixed(x, n) * fixed(x + 1, n - 1) / (x + 1) / (x + 1); }
__attribute__((noinline)) static double sized(double x, int n, int times) {
  double sum = 0;
  for (int k = 0; k < times; k++) { double grid[n]; sum += use(grid, x, n); }
  return sum / times;
}
__attribute__((noinline)) static double taken(double x, int n) { return use(alloca(8 * n), x, n); }
__attribute__((noinline)) static double deep(double x, int depth) {
  double grid[500], own = use(grid, x, 500);
  return depth ? (deep(x, depth - 1) + own) / 2 + grid[depth] - x : own;
}
__attribute__((noinline)) static double both(double x, int n) { return in_turn(x, n); }
static double f(double x, int n) { return both(x, n) + sized(x, n, 2) + taken(x, n) + deep(x, 150); }
static double slope(double x, int n) { return __enzyme_fwddiff(f, x, 1.0, n); }

static int wrong;
static void expect(int line, double got, double want) {
  if (!(got > want - 1e-6 && got < want + 1e-6)) wrong = printf("%d: %g, want %g\n", line, got, want);
}
#define EXPECT(got, want) expect(__LINE__, got, want)

int main(int count, char **words) {
  int n = 79999 + count;
  EXPECT(f(3, n), 36);
  EXPECT(slope(3, n), 24);
  EXPECT(__enzyme_autodiff(f, 3.0, n), 24);
  EXPECT(__enzyme_autodiff(slope, 3.0, n), 8);
  EXPECT(__enzyme_fwddiff4(f, enzyme_width, 4, 3.0, 1.0, 2.0, 3.0, 4.0, n).lane[3], 96);
  EXPECT(__enzyme_autodiff4(in_turn, enzyme_width, 4, 3.0, n).lane[3], 6);
  EXPECT(__enzyme_fwddiff(sized, 3.0, 1.0, n, 1000), 6); /* 640 MB, were the shadows all kept */
  return wrong != 0;
}
END
gradalog cc -O2 case.c -o case && ulimit -s 1024 -v 400000 && ./case
