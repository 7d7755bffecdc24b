! The first thread copies each variable onto itself, while the others read it.
! flags: -fopenmp
module own
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  type pair
    real(dp) :: first, second(2)
  end type pair
  real(dp) :: scalar, array(3, 2), left, right
  complex(dp) :: wave
  type(pair) :: one, several(2)
  common /ends/ left, right
  !$omp threadprivate(scalar, array, wave, one, several, /ends/)
end module own

subroutine kernel(x, y) bind(c)
  use own
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  integer :: step
  y = 0
  do step = 1, 12
    scalar = x(1)*x(2); array = x(3)*step; left = x(4); right = x(5)**2
    wave = cmplx(x(6), x(7), dp); one = pair(x(8), x(1:2)); several = pair(x(2), x(3:4))
    !$omp parallel num_threads(4) copyin(scalar, array, wave, one, several, left, right) reduction(+:y)
    y = y + [scalar*array(2, 2), left*right, abs(wave), one%second(2)*several(2)%first]/100
    !$omp end parallel
  end do
end subroutine kernel
