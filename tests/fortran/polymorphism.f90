! Polymorphic allocatables, components and pointers, deferred procedures, and class(*).
module terms
  implicit none
  type, abstract :: term
    real(8) :: weight = 1
  contains
    procedure(value_of), deferred :: at
  end type
  abstract interface
    real(8) function value_of(self, t)
      import
      class(term), intent(in) :: self
      real(8), intent(in) :: t
    end function
  end interface
  type, extends(term) :: wave
    real(8) :: rate
    integer :: order = 2
  contains
    procedure :: at => wave_at
  end type
  type, extends(wave) :: damped_wave
    real(8) :: decay = 0.25d0
  contains
    procedure :: at => damped_at
  end type
  type, extends(term) :: polynomial
    real(8), allocatable :: c(:)
    character(:), allocatable :: name
  contains
    procedure :: at => polynomial_at
  end type
  type, extends(term) :: squared
    class(term), allocatable :: inner
  contains
    procedure :: at => squared_at
  end type
  type slot
    class(term), allocatable :: held
  end type
contains
  real(8) function wave_at(self, t)
    class(wave), intent(in) :: self
    real(8), intent(in) :: t
    wave_at = self%weight*sin(self%order*self%rate*t)
  end function
  real(8) function damped_at(self, t)
    class(damped_wave), intent(in) :: self
    real(8), intent(in) :: t
    damped_at = self%wave%at(t)*exp(-self%decay*t)
  end function
  real(8) function polynomial_at(self, t)
    class(polynomial), intent(in) :: self
    real(8), intent(in) :: t
    integer :: i
    polynomial_at = len(self%name)
    do i = 1, size(self%c)
      polynomial_at = polynomial_at*t + self%weight*self%c(i)
    end do
  end function
  recursive real(8) function squared_at(self, t)
    class(squared), intent(in) :: self
    real(8), intent(in) :: t
    squared_at = self%inner%at(t)**2
  end function
  function chosen(a) result(made)
    real(8), intent(in) :: a(:)
    class(term), allocatable :: made
    if (a(1) > 1) then
      made = damped_wave(rate=a(1), decay=a(2))
    else
      made = polynomial(weight=a(2), c=a, name='ab')
    end if
  end function
end module

subroutine kernel(x, y) bind(c)
  use terms
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  type(slot), allocatable :: slots(:), copies(:)
  class(term), allocatable, target :: one, other
  class(wave), allocatable :: waves(:)
  class(term), pointer :: view
  class(*), allocatable :: anything
  integer :: i
  allocate (slots(3))
  allocate (slots(1)%held, source=wave(weight=x(1), rate=x(2)))
  slots(2)%held = chosen(x(1:3))
  allocate (squared :: slots(3)%held)
  select type (s => slots(3)%held)
  type is (squared)
    allocate (s%inner, source=chosen(x(4:6)))
  end select
  copies = slots
  slots(1)%held%weight = x(8)
  y(1) = sum([(copies(i)%held%at(x(7)) + slots(i)%held%at(x(8)), i=1, 3)])

  one = slots(2)%held
  one = slots(1)%held
  allocate (other, mold=one)
  select type (other)
  class is (wave)
    other%rate = x(3)*x(4)
  end select
  view => other
  y(2) = view%at(x(5))
  call move_alloc(one, other)
  y(2) = y(2)*other%at(x(6))
  if (allocated(one) .or. .not. same_type_as(other, slots(1)%held)) y(2) = 0

  allocate (waves(2), source=damped_wave(rate=x(5)))
  waves(2)%rate = x(6)*x(7)
  y(3) = waves(1)%at(x(1)) + waves(2)%at(x(2))

  anything = x(3)*x(8)
  select type (anything)
  type is (real(8))
    y(4) = anything**2
  class default
    y(4) = 0
  end select
end subroutine
