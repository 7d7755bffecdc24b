#ifndef CELLS
#define CELLS 10
#endif

! A rod of several layers, which is heated at one end.
module rods
  use materials
  implicit none
  private

  type, public :: layer
    class(material), allocatable :: made_of
  end type

  type, public :: rod
    type(layer), allocatable :: layers(:)
    real(dp), allocatable :: temperature(:)
  contains
    procedure :: add, heat
  end type

contains

  subroutine add(self, made_of)
    class(rod), intent(inout) :: self
    class(material), intent(in) :: made_of
    type(layer), allocatable :: longer(:)
    if (.not. allocated(self%layers)) allocate (self%layers(0))
    allocate (longer(size(self%layers) + 1))
    longer(:size(self%layers)) = self%layers
    longer(size(longer))%made_of = made_of
    call move_alloc(longer, self%layers)
    self%temperature = spread(0.0_dp, 1, CELLS*size(self%layers) + 1)
  end subroutine

  subroutine heat(self, steps)
    class(rod), intent(inout) :: self
    integer, intent(in) :: steps
    real(dp) :: flux(size(self%temperature) - 1)
    integer :: step, i
    associate (t => self%temperature)
      t(1) = 1
      do step = 1, steps
        do i = 1, size(flux)
          flux(i) = self%layers((i - 1)/CELLS + 1)%made_of%conductivity(t(i))*(t(i) - t(i + 1))
        end do
        t(2:) = t(2:) + 0.2_dp*(flux - eoshift(flux, 1))
      end do
    end associate
  end subroutine
end module
