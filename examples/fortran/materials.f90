! Laws of heat conduction. A rod holds any of them.
module materials
  implicit none
  private
  integer, parameter, public :: dp = kind(1d0)

  type, abstract, public :: material
  contains
    procedure(conductivity_at), deferred :: conductivity
  end type

  abstract interface
    pure real(dp) function conductivity_at(self, temperature)
      import
      class(material), intent(in) :: self
      real(dp), intent(in) :: temperature
    end function
  end interface

  type, extends(material), public :: metal
    real(dp) :: cold, loss
  contains
    procedure :: conductivity => metal_conductivity
  end type

  type, extends(material), public :: ceramic
    real(dp), allocatable :: coefficients(:)
  contains
    procedure :: conductivity => ceramic_conductivity
  end type

contains

  pure real(dp) function metal_conductivity(self, temperature) result(k)
    class(metal), intent(in) :: self
    real(dp), intent(in) :: temperature
    k = self%cold/(1 + self%loss*temperature)
  end function

  pure real(dp) function ceramic_conductivity(self, temperature) result(k)
    class(ceramic), intent(in) :: self
    real(dp), intent(in) :: temperature
    integer :: i
    k = 0
    do i = size(self%coefficients), 1, -1
      k = k*temperature + self%coefficients(i)
    end do
  end function
end module
