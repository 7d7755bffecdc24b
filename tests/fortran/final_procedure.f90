! A final procedure changes an active value. Derivatives cannot run it, and must say so.
module guards
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  type :: guard
    real(dp) :: factor
  contains
    final :: apply
  end type guard
  real(dp) :: total
contains
  subroutine apply(self)
    type(guard), intent(inout) :: self
    total = total*self%factor
  end subroutine apply

  subroutine kernel(x, y) bind(c)
    real(dp), intent(in) :: x(8)
    real(dp), intent(out) :: y(4)
    total = x(1)
    if (x(1) > 0) then
      block
        type(guard) :: g
        g%factor = x(2)
      end block
    end if
    y = total*x(1:4)
  end subroutine kernel
end module guards
