#!/bin/sh
# Helpers, globals, aliases and each file's static go by their names in the source too.
set -e
cat > a.cpp <<'END'
extern "C" double clip(double x) { return x; }
double bend(double x) { return x; }
double outside(double);
namespace rules {
struct Pair { double value, tangent; };
Pair hundredfold(double x, double dx) { return {x, 100 * dx}; }
Pair tenfold(double x, double dx) { return {x, 10 * dx}; }
}
extern "C" double one(double), two(double);
extern "C" double f(double x) { return clip(x) + bend(x) + one(x) + two(x) + outside(x); }
END
echo 'static double noise(double x) { return x; } double one(double x) { return noise(x); }' > b.c
cat > c.c <<'END'
static double noise(double x) { return x; }
double real(double x) { return x; }
double nick(double) __attribute__((alias("real")));
double two(double x) { return noise(x) + nick(x); }
END
cat > own.dl <<'END'
forward_rule("clip", "rules::hundredfold").
forward_rule("bend", "tenfold").
inactive_function("noise").
partial("nick", 0, "2").
END
echo 'partial("outside", 0, "1000").' > late.dl
cat > main.cpp <<'END'
#include <stdio.h>
#include "f.h"
double outside(double x) { return x; }
int main() { double slope; f_tangent(1, 1, &slope); printf("%g", slope); }
END
gradalog facts a.cpp b.c c.c --function f --mode forward --rules own.dl -o snapshot
gradalog derive snapshot --rules late.dl
gradalog emit snapshot -o f.o --header f.h
$CC main.cpp f.o -lm -o main
test "$(./main)" = 1112
