! Pointers are allocated, aimed at sections, remapped, and passed where a copy is needed.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp), pointer :: p(:), q(:), grid(:, :), s
  real(dp), target :: u(8)
  real(dp), allocatable :: a(:)
  integer :: n, status

  n = 3 + int(x(1))
  u = x**2
  allocate (p(0:n - 1), s)
  p = x(1:n)
  q => u(1:2*n:2)
  grid(1:2, 0:3) => u
  q = q*p
  p = p(n - 1:0:-1)
  call square(n, q)
  s = grid(1, 1)*p(0)
  allocate (a(2:n), source=x(3), stat=status)
  y = [s, sum(q), a(2)*grid(2, 3), merge(x(1), x(2), associated(q, p)) + status]
  deallocate (p, s)
  deallocate (a, stat=status)
contains
  subroutine square(n, v)
    integer, intent(in) :: n
    real(dp), intent(inout) :: v(n)
    v = v*v/4
  end subroutine square
end subroutine kernel
