#!/bin/sh
# --wrap and --defsym redirect a program's calls, and those of its derivatives with them.
set -e
echo 'double rate(double x) { return x * x; }' > rate.c
cat > wrap.c <<'END'
double __real_rate(double), __real_sin(double);
double __wrap_rate(double x) { return 10 * __real_rate(x); }
double __wrap_sin(double x) { return 2 * __real_sin(x); }
double __wrap_cos(double x) { return 7; }
END
cat > main.c <<'END'
#include <stdio.h>
double rate(double), other(double), sin(double), cos(double), __enzyme_autodiff(void *, ...);
double cube(double x) { return x * x * x; }
double model(double x) { return rate(x) + other(x) + sin(x - 3) + cos(x); }
int main(void) {
  volatile double x = 3;
  printf("%g %g", model(x), __enzyme_autodiff((void *)model, x));
}
END
echo '--wrap cos' > more
flags="-Wl,--wrap=rate -Xlinker --wrap -Xlinker sin -Wl,@more,--defsym,other=cube"
gradalog cc -O2 -c rate.c wrap.c
ar rc libparts.a rate.o wrap.o
gradalog cc -O2 main.c libparts.a $flags -o main
test "$(./main)" = "124 89"
gradalog cc main.c rate.c wrap.c -Wl,-wrap,rate,--wrap=sin,--wrap=cos,--defsym=other=cube -o main
test "$(./main)" = "124 89"

$CC -O2 -c wrap.c
gradalog cc -O2 main.c rate.c wrap.o $flags -o main 2> said && exit 1
grep -q 'main\.c:4: .*`__wrap_rate`' said

echo 'double rate(double); double model(double x) { return rate(x) + x; }' > model.c
echo 'double __real_rate(double); double __wrap_rate(double x) { return 10 * __real_rate(x); }' > wrap.c
python - <<'END'
import gradalog
library = gradalog.load("model.c", "rate.c", "wrap.c", flags=["-Wl,--wrap=rate"])
assert gradalog.value_and_grad(library.model)(3.0) == (93, 61)
END
