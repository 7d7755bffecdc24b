! Module variables of derived type, which earlier calls may have allocated.
module world
  implicit none
  type field
    real(8), allocatable :: u(:)
    integer, allocatable :: order(:)
  end type
  type law
    real(8) :: power = 2
    type(field) :: state
  contains
    procedure :: energy
  end type
  type, extends(law) :: stiff_law
    real(8), allocatable :: k(:)
  contains
    procedure :: energy => stiff_energy
  end type
  type(field) :: now, before
  type(field), allocatable :: history(:)
  class(law), allocatable :: current
contains
  real(8) function energy(self)
    class(law), intent(in) :: self
    energy = sum(self%state%u(self%state%order)**self%power)
  end function
  real(8) function stiff_energy(self)
    class(stiff_law), intent(in) :: self
    stiff_energy = self%law%energy()*sum(self%k)
  end function
end module

subroutine kernel(x, y) bind(c)
  use world
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  if (.not. allocated(history)) allocate (history(2))
  if (.not. allocated(current)) allocate (stiff_law :: current)
  now%u = x(1:4)
  now%order = [4, 1, 3]
  before = now
  now%u = now%u*x(5:8)
  history(1) = before
  history(2) = now
  current%state = history(2)
  current%power = 1 + x(1)
  select type (current)
  type is (stiff_law)
    current%k = x(2:3)
  end select
  y(1) = current%energy()
  y(2) = dot_product(history(1)%u, history(2)%u)
  now = before
  y(3:4) = now%u(1:2)**2
end subroutine
