#!/bin/sh
# A function from another compiler's object may be called with values that have no derivative.
set -e
echo 'double offset(double x) { return x + 1; }' > library.c
cat > main.c <<'END'
double offset(double), __enzyme_autodiff(void *, ...);
static double model(double x) { return x * offset(2); }
int main(void) { return __enzyme_autodiff((void *)model, 5.0) != 3; }
END
$CC -O2 -c library.c
gradalog cc -O2 main.c library.o -o main
./main
