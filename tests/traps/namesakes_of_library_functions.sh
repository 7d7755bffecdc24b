#!/bin/sh
# A function of the user's without a body is not taken for the library's of the same name. A rule for
# a function of libm holds where clang has made its call an intrinsic.
set -e
echo 'double y1(double t) { return t * t; } double enzyme_rate = 5;' > library.c
$CC -fno-builtin -c library.c
cat > main.c <<'END'
double y1(double), round(double), __enzyme_autodiff(void *, ...);
void read(double *);
extern double enzyme_rate;
static double model(double x) { return BODY; }
int main(void) { return __enzyme_autodiff((void *)model, 2.25) != 5; }
END
if gradalog cc -w '-DBODY=y1(x)' main.c library.o 2> said; then exit 1; fi
grep -q 'flows through `y1`' said
if gradalog cc -w '-DBODY=(read(&x), x)' main.c library.o 2> said; then exit 1; fi
grep -q 'flows through `read`' said
echo 'partial("round", 0, "1").' > round.dl
gradalog cc -w -O2 '-DBODY=enzyme_rate * round(x)' main.c library.o --rules round.dl -o main
./main
