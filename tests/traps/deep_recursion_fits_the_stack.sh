#!/bin/sh
# A recursion that fits the stack has derivatives that fit too, on any thread and through exceptions.
cat > case.cpp <<'END'
#include <cmath>
#include <cstdio>
#include <thread>
struct lanes { double lane[4]; };
extern int enzyme_width;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
lanes __enzyme_fwddiff4(void *, ...);

double f(double x, int depth) {
  if (x < 0 && depth == 1) throw 1;
  return depth ? std::hypot(f(x, depth - 1), x) : x; // x sqrt(depth + 1)
}
static bool near(double got, double want) { return std::fabs(got - want) < 1e-6; }

static bool run(int depth) {
  double want = std::sqrt(depth + 1);
  try {
    __enzyme_fwddiff((void *)f, -2.0, 1.0, depth);
    return false;
  } catch (int) {
  }
  return near(f(1, depth), want) && near(__enzyme_autodiff((void *)f, 2.0, depth), want) &&
         near(__enzyme_fwddiff((void *)f, 2.0, 1.0, depth), want) &&
         near(__enzyme_fwddiff4((void *)f, enzyme_width, 4, 2.0, 0., 0., 0., 1., depth).lane[3], want);
}

int main(int count, char **) {
  bool other = false;
  std::thread([&] { other = run(25000 * count); }).join();
  return !(other && run(25000 * count));
}
END
gradalog cc -O2 case.cpp -o case && ulimit -s 1024 && ./case
