#!/bin/sh
# Products and quotients of long double complex numbers are right with ziglang's runtime too.
set -e
cat > main.c <<'END'
#include <complex.h>
#include <math.h>
#include <stdio.h>
#define PAIR(x, y) __builtin_complex((long double)(x), (long double)(y))
double __enzyme_autodiff(void *, ...);
double f(double x) { return creall((x + 2.0L * I) * (x + 4.0L * I) / (3.0L + 4.0L * I)); }
int main(void) {
  volatile long double complex far = PAIR(INFINITY, NAN), unit = PAIR(1, 1), zero = 0;
  printf("%g %g %d %d %Lg", f(1), __enzyme_autodiff(f, 1.0), !!isinf(creall(far * unit)),
         !!isinf(creall(unit / zero)), cabsl(unit / far));
}
END
GRADALOG_CLANG=zig gradalog cc -O2 main.c -o main
test "$(./main)" = "0.12 1.2 1 1 0"

# What is learnt about ziglang in a folder above it also holds in another.
export XDG_CACHE_HOME="$PWD/cache" GRADALOG_CLANG=zig
here=$PWD
above=$(python -c 'import ziglang; print(ziglang.__path__[0])')/..
(cd "$above" && gradalog cc -fsyntax-only "$here/main.c")
gradalog cc -fsyntax-only main.c
