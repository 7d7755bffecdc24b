! The descriptors are module variables, so their ranks and types are only known at run time.
module particles
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  type :: particle
    integer :: charge = 2
    real(dp) :: mass = 1.5_dp, speed
  end type particle
  type(particle), allocatable :: cloud(:)
  real(dp), allocatable :: field(:, :), history(:)
contains
  subroutine kernel(x, y) bind(c)
    real(dp), intent(in) :: x(8)
    real(dp), intent(out) :: y(4)
    integer :: i, n, status

    n = 3 + int(x(1))
    allocate (cloud(n))
    allocate (field(2, n), stat=status)
    cloud%speed = x(1:n)
    field = spread(x(7:8), 2, n)
    history = x(5:6)
    do i = 1, n
      history = [history, cloud(i)%mass*cloud(i)%speed*field(1, i)*history(i)/cloud(i)%charge]
    end do
    y = history(n - 1:)*field(2, 1)
    deallocate (cloud, field, history)
  end subroutine kernel
end module particles
