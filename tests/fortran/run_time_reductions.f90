! Reductions, shifts and products whose dim=, mask= or shift= is known only at run time.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp) :: cube(2, 2, 2), a(2, 4), b(2, 2)
  complex(dp) :: z(2, 2)
  logical :: chosen(2, 2, 2)
  integer :: axis, side

  axis = merge(1, 2, x(1) > 1) + merge(1, 0, x(2) > 1)
  side = merge(1, 2, x(3) > 1)
  cube = reshape(x, [2, 2, 2])
  a = reshape(x, [2, 4])
  chosen = cube > 0.9_dp
  z = cmplx(cube(:, :, 1), cube(:, :, 2), dp)

  b = sum(cube**2, axis, chosen) + product(cube, axis, .not. chosen)
  b = b + max(maxval(cube, axis, chosen), 0.1_dp)*min(minval(cube, axis, chosen), 9.0_dp)
  y(1) = b(1, 1) + 2*b(2, 1) + 3*b(1, 2) + 4*b(2, 2) + sum(sum(a(:, 4:1:-2), side, axis > 1)**2)
  y(2) = real(sum(product(z, side)**2)) + aimag(product(sum(z, side, abs(z) > 1.2_dp)))
  b = cshift(b, [1, axis], side) + 2*eoshift(b, 1, x(5), side) + 3*eoshift(b, [-1, side], x(6:7), side)
  b = b*cshift(b, axis, side) + eoshift(b, -1, dim=side)
  y(3) = b(1, 1) + 2*b(2, 1) + 3*b(1, 2) + 4*b(2, 2)
  y(4) = masked(x, x > 1) + masked(x) + sum(sum(reshape([1, 2, 3, axis], [2, 2]), side)**2)*1e-3_dp*x(1)
  y(4) = y(4) + sum(merge(x(2), 0.0_dp, maxval(a, side, a > 99) == -huge(a)))
contains
  real(dp) function masked(v, mask)
    real(dp), intent(in) :: v(:)
    logical, intent(in), optional :: mask(:)
    masked = sum(v**2, mask=mask) + product(v, mask=mask) + &
             max(maxval(v, mask=mask), 0.1_dp) + min(minval(v, mask=mask), 9.0_dp)
  end function masked
end subroutine kernel
