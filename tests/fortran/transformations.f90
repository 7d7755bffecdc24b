! spread, pack, unpack, reshape, shifts, transpose and reductions along a dimension.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp), allocatable :: a(:, :), b(:, :), kept(:)
  real(dp) :: c(2, 4)
  integer :: n

  n = 3 + int(x(1))
  a = spread(x(1:n), 2, 3)*spread(x(6:8), 1, n)
  b = transpose(cshift(a, 1, dim=2) + eoshift(a, -1, dim=1))
  kept = pack(x*x, x > 0.9_dp)
  c = reshape(x, [2, 4], order=[2, 1])
  y(1) = sum(kept)*kept(2) + sum(unpack(kept, x > 0.9_dp, x(8:1:-1))*x)
  y(2) = sum(product(b, dim=1)*maxval(a, dim=2))/10 + sum(pack(a, .true.))
  y(3) = sum(norm2(a, dim=1)*x(1:3)) + sum(matmul(b, a))/10 + aimag(product(transfer(x(1:4), [(0, 1.0_dp)])))
  y(4) = c(1, 2)*c(2, 3) + sum(minloc(a)*x(1:2)) + count(a > 1)*x(findloc(x > 1, .true., 1))
end subroutine kernel
