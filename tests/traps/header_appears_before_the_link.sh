#!/bin/sh
# The link refuses a source whose `__has_include` no longer answers as it did for its object.
cat > model.c <<'END'
#if __has_include("fast.h")
double model(double x) { return 3 * x; }
#else
double model(double x) { return x * x; }
#endif
END
cat > case.c <<'END'
double model(double), __enzyme_autodiff(void *, ...);
int main(void) { return __enzyme_autodiff(model, 5.0) != 10; }
END
gradalog cc -O2 -c model.c && touch fast.h || exit 1
! gradalog cc -O2 case.c model.o -o case 2> log && grep -q 'no longer gives the same code' log || exit 1
rm fast.h
gradalog cc -O2 case.c model.o -o case && ./case
