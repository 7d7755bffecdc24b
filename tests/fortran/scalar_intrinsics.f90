! Integer powers, and the intrinsics on scalars that flang leaves to its runtime.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  complex(dp) :: z
  integer :: n

  n = 2 + int(x(1))
  z = cmplx(x(1), x(2), dp)
  y(1) = x(1)**n + x(2)**(-n) + x(3)**int(n, 8) + 2**n*x(4)
  y(2) = real(z**(-n)) + aimag(z**int(n, 8))
  y(3) = mod(7*x(3), x(4)) + modulo(-7*x(5), x(6)) + sign(x(7), -x(8)) + dim(x(1), x(2))
  y(4) = scale(x(1), n) + fraction(x(2))*exponent(x(3)) + nint(x(4))*x(5) + floor(x(6))*spacing(x(7))
end subroutine kernel
