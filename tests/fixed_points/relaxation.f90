module solvers
  implicit none
contains
  subroutine relax(b, z)
    real(8), intent(in) :: b(:)
    real(8), intent(inout) :: z(:)
    real(8), allocatable :: old(:)
    integer :: it
    allocate(old(size(z)))
    do it = 1, 500  ! fixed point of relax
      old = z
      z = b + 0.4d0 * sin(cshift(z, 1))
      if (maxval(abs(z - old)) < 1d-14) exit
    end do
  end subroutine
end module

subroutine kernel(x, y) bind(c)
  use solvers
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  real(8), save :: root = 1, z(3) = 0
  do while (abs(root**3 - x(1) * x(2)) > 1d-14)  ! fixed point of kernel
    root = root - (root**3 - x(1) * x(2)) / (3 * root**2)
  end do
  call relax(x(3:5) * root, z)
  y(1) = root
  y(2:4) = z
end subroutine
