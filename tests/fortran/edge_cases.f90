! Bounds, empty arrays, text and statuses come out as they do with the real runtime.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp), allocatable :: a(:), b(:), empty(:), padded(:, :)
  real(dp), pointer :: p(:), part(:)
  character(len=4), allocatable :: words(:)
  character(len=12) :: line
  real(dp) :: u(3), noise(2)
  integer :: i, n, again, twice, partial

  n = 3 + int(x(1))
  allocate (a(-1:n), source=x(1:n + 2))
  allocate (b, source=a)
  allocate (b(2), stat=again)
  b = b(n:-1:-1)
  a = a(0:)
  empty = pack(x, x < 0)
  y(1) = b(0)*lbound(b, 1) + a(2)*ubound(a, 1) + size(empty) + norm2(empty) + again
  deallocate (empty)
  deallocate (empty, stat=twice)

  allocate (p(n), source=x(2))
  part => p(1:2)
  deallocate (part, stat=partial)
  words = [character(len=2) :: 'ab', 'cd']
  a = [(x(1:i)*x(i), i=1, n)]
  y(2) = p(n)*len(words)*index(words(2), ' ') + twice + partial/100.0_dp + a(size(a) - 1)
  deallocate (p)

  u = x(1:3)**2
  line = '0.5,,0.25'
  read (line, *) u
  noise = x(1:2)
  call random_number(noise)
  y(3) = sum(u*x(4:6)) + sum(aint(noise))
  padded = reshape(x(1:n), [2, 4], pad=x(7:8), order=[2, 1])
  y(4) = sum(padded(2, :)*x(1:4)) + sum(pack(x, x > 1, x*x)*x) + norm2(x*1e200_dp)/1e200_dp
end subroutine kernel
