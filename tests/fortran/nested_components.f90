! Allocatable components nest, are copied in depth, and are allocated through dummy arguments.
module networks
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  type :: layer
    integer :: uses = 2
    real(dp) :: bias = 0.5_dp
    real(dp), allocatable :: weights(:)
  end type layer
  type :: network
    character(len=:), allocatable :: name
    type(layer) :: last
    type(layer), allocatable :: layers(:)
  end type network
contains
  subroutine build(net, values, depth)
    type(network), intent(out) :: net
    real(dp), intent(in) :: values(:)
    integer, intent(in) :: depth
    integer :: i
    net%name = 'net'
    allocate (net%layers(depth))
    do i = 1, depth
      net%layers(i)%weights = sin(values(i:i + 2))
    end do
    net%last = net%layers(depth)
  end subroutine build

  subroutine kernel(x, y) bind(c)
    real(dp), intent(in) :: x(8)
    real(dp), intent(out) :: y(4)
    type(network) :: first, second
    integer :: n

    n = 2 + int(x(1))
    call build(first, x, n)
    second = first
    call build(first, x(8:1:-1), 2)
    second%layers(1)%bias = x(7)
    second%layers = second%layers(n:1:-1)
    second%last%weights = second%last%weights*x(8)
    y(1) = sum(second%layers(n)%weights)*second%layers(n)%bias
    y(2) = second%layers(1)%bias*second%layers(1)%uses*second%layers(1)%weights(2)
    y(3) = dot_product(first%last%weights, second%last%weights)
    y(4) = len(second%name)*first%layers(1)%weights(3)
  end subroutine kernel
end module networks
