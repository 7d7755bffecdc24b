! Internal procedures as actual arguments and as targets of procedure pointers.
module quadrature
  implicit none
  abstract interface
    real(8) function integrand(t)
      real(8), intent(in) :: t
    end function
  end interface
  type rule
    procedure(integrand), pointer, nopass :: f => plain
  end type
contains
  real(8) function plain(t)
    real(8), intent(in) :: t
    plain = t**3
  end function
  recursive real(8) function integral(f, a, b, depth) result(total)
    procedure(integrand) :: f
    real(8), intent(in) :: a, b
    integer, intent(in) :: depth
    if (depth == 0) then
      total = (b - a)*f((a + b)/2)
    else
      total = integral(f, a, (a + b)/2, depth - 1) + integral(f, (a + b)/2, b, depth - 1)
    end if
  end function
end module

subroutine kernel(x, y) bind(c)
  use quadrature
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  type(rule), allocatable :: rules(:)
  real(8) :: rate, seen
  integer :: i
  rate = x(1)*x(2)
  seen = 0
  y(1) = integral(decay, x(3), x(4), 2)
  y(2) = integral(outer, 0d0, x(5), 1) + seen
  allocate (rules(2))
  if (x(1) < 1) rules(2)%f => decay
  do i = 1, 2
    y(2 + i) = integral(rules(i)%f, x(6), x(7), 1)
  end do
contains
  real(8) function decay(t)
    real(8), intent(in) :: t
    decay = exp(-rate*t)*x(8)
    seen = seen + t*decay
  end function
  real(8) function outer(t)
    real(8), intent(in) :: t
    outer = integral(decay, 0d0, t, 1)
  end function
end subroutine
