#!/bin/sh
# Reverse rules, allocators, globals and policies take the names of a C++ source.
set -e
cat > pool.cpp <<'END'
#include <stdlib.h>
namespace pool {
void *take(size_t size) { return malloc(size); }
void give(void *block) { free(block); }
}
END
cat > main.cpp <<'END'
#include <stdio.h>
namespace pool { void *take(size_t size); void give(void *block); }
namespace model {
double last;
double clip(double x) { return x; }
struct Kept { void *tape; double value; };
Kept clip_augment(double x) { return {nullptr, x}; }
double clip_reverse(double x, double seed, void *tape) { return 100 * seed; }
__attribute__((noinline)) void keep(double x) { last = x; }
template <class T> T loss(T x, int steps) {
  T *u = (T *)pool::take(sizeof(T));
  *u = x;
  for (int step = 0; step < steps; step++) *u = *u * *u;
  T sum = *u + clip(x);
  pool::give(u);
  keep(x);
  return sum + 1000 * *(volatile double *)&last;
}
}
double __enzyme_autodiff(void *, ...);
int main() { printf("%g", __enzyme_autodiff((void *)model::loss<double>, 1.0, 3)); }
END
cat > own.dl <<'END'
allocator("pool::take", 0, "give").
reverse_rule("clip", "clip_augment", "model::clip_reverse").
inactive_global("@model::last").
END
$CC -c pool.cpp
gradalog cc -O2 main.cpp pool.o --rules own.dl -o main
test "$(./main)" = 108

echo 'checkpoint_loop("model::loss", 13).' > policy.dl
gradalog query main.cpp --function 'loss<double>' --rules policy.dl 'loop_source(Loop, Name, 13)' \
  | grep -q 'loss<double>'
