#!/bin/sh
# A Fortran loop's writes must happen even when only findloc reads them afterwards.
# needs: flang-22
set -e
cat > cost.f90 <<'END'
function cost(x, n) bind(c)
  use, intrinsic :: iso_c_binding
  integer(c_int), value :: n
  real(c_double), intent(in) :: x(n)
  real(c_double) :: cost
  integer :: marks(1000), i
  marks = 0
  cost = 0
  do i = 1, n
    marks(i) = merge(1, 0, x(i) > 1)
    cost = cost + sin(x(i))*exp(x(i))
  end do
  if (findloc(marks, 1, dim=1) == 4) cost = cost + 10*x(1)
end function
END
cat > main.c <<'END'
#include <math.h>
#include <stdio.h>
double cost(const double *, int), __enzyme_autodiff(void *, ...);
int main(void) {
  static double x[1000], dx[1000];
  volatile int n = 1000;
  for (int i = 0; i < n; i++) x[i] = i == 3 ? 2 : 0.5;
  __enzyme_autodiff((void *)cost, x, dx, n);
  double want = (sin(0.5) + cos(0.5)) * exp(0.5) + 10;
  printf("got %.12g, want %.12g\n", dx[0], want);
  return !(fabs(dx[0] - want) < 1e-10);
}
END
gradalog cc -O2 cost.f90 main.c -o main
./main
