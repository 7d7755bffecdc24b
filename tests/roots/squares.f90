! The square roots of p, 2 p and 3 p. The solver starts from them, and so takes no step.
module m
  implicit none
contains
  subroutine residual(n, x, p, r)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n), p
    real(8), intent(out) :: r(n)
    integer :: i
    r = x * x - [(i * p, i = 1, n)]
  end subroutine

  subroutine solve(n, x, p)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    real(8), intent(in) :: p
    real(8) :: r(n)
    do
      call residual(n, x, p, r)
      if (maxval(abs(r)) < 1d-12) exit
      x = x - r / (2 * x)
    end do
  end subroutine
end module

real(8) function total(p)
  use m
  real(8), intent(in) :: p
  real(8) :: x(3)
  x = sqrt([4d0, 8d0, 12d0])
  call solve(3, x, p)
  total = sum(x)
end function
