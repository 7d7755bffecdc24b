#!/bin/sh
# A rule's functions are only declared, and nothing else in the derivative uses the struct that they
# pass through memory. One that fits gives the derivative, and one that does not is refused.
cat > rule.h <<'END'
typedef struct { double x, square, cube; } Powers;
double cube(double x);
Powers cube_augment(double x);
double cube_reverse(double x, double seed, double old, double square);
double cube_reverse_by_value(double x, double seed, Powers tape);
END
cat > library.c <<'END'
#include "rule.h"
double cube(double x) { return x * x * x; }
Powers cube_augment(double x) { return (Powers){x, x * x, cube(x)}; }
double cube_reverse(double x, double seed, double old, double square) { return 3 * square * seed; }
END
cat > main.c <<'END'
#include "rule.h"
double __enzyme_autodiff(void *, ...);
void *__enzyme_register_gradient_cube[3] = {cube, cube_augment, REVERSE};
static double twice(double x) { return 2 * cube(x); }
int main(void) { return __enzyme_autodiff(twice, 2.0) != 24; }
END
$CC -c library.c || exit 1
gradalog cc -O2 -DREVERSE=cube_reverse main.c library.o -o main && ./main || exit 1
! gradalog cc -O2 -DREVERSE=cube_reverse_by_value main.c library.o -o main 2> errors || exit 1
cat errors
grep -q 'does not fit as the reverse rule of `cube`' errors
