#!/bin/sh
# A function without a body that puts values with derivatives into memory of its own is refused,
# whether it returns the pointer or stores it. A right derivative would do as well.
cat > library.c <<'END'
#include <stdlib.h>
double *powers(double x) {
  double *p = malloc(2 * sizeof *p);
  p[0] = x * x, p[1] = x * x * x;
  return p;
}
void powers_into(double x, double **result) { *result = powers(x); }
END
cat > main.c <<'END'
#include <stdio.h>
#include <stdlib.h>
double *powers(double), __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
void powers_into(double, double **);
static double model(double x) {
  double *p;
  CALL;
  double result = x + p[0] + p[1];
  free(p);
  return result;
}
int main(void) {
  printf("%g %g\n", __enzyme_fwddiff((void *)model, 2.0, 1.0), __enzyme_autodiff((void *)model, 2.0));
}
END
$CC -O2 -c library.c || exit 2
status=0
for call in 'p = powers(x)' 'powers_into(x, &p)'; do
  if gradalog cc -O2 "-DCALL=$call" main.c library.o -o main 2> said; then
    got=$(./main)
    [ "$got" = "17 17" ] || { echo "$call: got $got, want 17 17 or a refusal"; status=1; }
  elif grep -q Traceback said || ! grep -q powers said; then
    cat said; status=1
  fi
done
exit $status
