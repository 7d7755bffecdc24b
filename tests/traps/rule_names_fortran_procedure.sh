#!/bin/sh
# needs: flang-22
# A rule names a procedure of a module, or outside any, in either case.
set -e
cat > model.f90 <<'END'
module grid
contains
  real(8) function Quantise(x)
    real(8), value :: x
    Quantise = anint(x)
  end function
end module
real(8) function noise(x)
  real(8) :: x
  noise = x
end function
real(8) function loss(x) bind(c)
  use grid
  real(8), intent(in) :: x
  real(8), external :: noise
  loss = 3 * quantise(x) + noise(x)
end function
END
echo 'partial("grid::Quantise", 0, "1"). inactive_function("NOISE").' > own.dl
gradalog grad model.f90 --function loss --rules own.dl --at x=0.3 | grep -q 'd/dx.*  3$'
