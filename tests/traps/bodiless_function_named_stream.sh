#!/bin/sh
# A function without a body is refused whatever its name; `stream`, `facet` and `output` are not
# part of any library. A right gradient would do as well.
cat > library.c <<'END'
void NAME(double *cells) { /* moves each cell one place down */
  double first = cells[0];
  cells[0] = cells[1], cells[1] = cells[2], cells[2] = first;
}
END
cat > main.c <<'END'
#include <stdio.h>
void NAME(double *cells);
double __enzyme_autodiff(void *, ...);
static double last_squared(const double *x) {
  double cells[3] = {x[0], x[1], x[2]};
  NAME(cells);
  NAME(cells);
  return cells[0] * cells[0];
}
int main(void) {
  double x[3] = {1, 2, 3}, dx[3] = {0};
  __enzyme_autodiff((void *)last_squared, x, dx);
  printf("%g %g %g\n", dx[0], dx[1], dx[2]);
}
END
status=0
for name in advance stream facet output; do
  $CC -O2 -DNAME=$name -c library.c -o library.o || exit 2
  if gradalog cc -O2 -DNAME=$name main.c library.o -o main 2> said; then
    got=$(./main)
    [ "$got" = "0 0 6" ] || { echo "$name: got $got, want 0 0 6 or a refusal"; status=1; }
  elif grep -q Traceback said || ! grep -q "$name" said; then
    cat said; status=1
  fi
done
exit $status
