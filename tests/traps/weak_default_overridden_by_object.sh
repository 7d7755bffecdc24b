#!/bin/sh
# A weak default that something overrides is not differentiated in the place of that.
set -e
cat > case.c <<'END'
#include <stdio.h>
double __enzyme_autodiff(void *, ...);
__attribute__((weak)) double source(double x) { return x; }
__attribute__((weak)) const double scale = 1;
static double usual(double x) { return 1; }
double gain(double) __attribute__((weak, alias("usual")));
double f(double x) { return scale * gain(0) * x * source(x); }
int main(void) { printf("%g %g", f(2), __enzyme_autodiff(f, 2.0)); }
END
echo 'double source(double x) { return x * x * x; }' > source.c
echo 'const double scale = 3;' > scale.c
echo 'double gain(double x) { return 5; }' > gain.c
$CC -O2 -c source.c scale.c gain.c
gradalog cc -O2 -c case.c

gradalog cc case.o source.o -o case 2> said && exit 1
grep -q 'case\.c:7: in .*`source`' said
gradalog grad case.c source.o --function f --at x=2 2> said && exit 1
grep -q 'case\.c:7: in .*`source`' said

ar rc libscale.a scale.o
gradalog cc -O2 case.o source.c gain.o -Wl,--whole-archive libscale.a -Wl,--no-whole-archive -o case
test "$(./case)" = "240 480"

# Another linker takes the derivative as it was made, so that checks for itself.
$CC case.o -o case
test "$(./case)" = "4 4"
for name in source scale gain; do
  $CC case.o $name.o -o case
  ./case 2> said && exit 1
  grep -q "gradalog: .* weak definition of .$name" said
done
