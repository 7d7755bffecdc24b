module lists
  implicit none
  private
  type :: link
    class(*), allocatable :: value
    type(link), pointer :: next => null()
  end type
  type, public :: list
    type(link), pointer, private :: head => null(), tail => null()
    integer :: n = 0
  contains
    procedure :: append, get
    final :: destroy
  end type
  type, public :: source
    real(8) :: position, strength
  end type
contains
  subroutine append(this, value)
    class(list), intent(inout) :: this
    class(*), intent(in) :: value
    type(link), pointer :: new
    allocate (new)
    allocate (new%value, source=value)
    if (associated(this%tail)) then
      this%tail%next => new
    else
      this%head => new
    end if
    this%tail => new
    this%n = this%n + 1
  end subroutine
  function get(this, i) result(value)
    class(list), intent(in) :: this
    integer, intent(in) :: i
    class(*), pointer :: value
    type(link), pointer :: at
    integer :: k
    at => this%head
    do k = 2, i
      at => at%next
    end do
    value => at%value
  end function
  subroutine destroy(this)
    type(list), intent(inout) :: this
    type(link), pointer :: at
    do while (associated(this%head))
      at => this%head
      this%head => at%next
      deallocate (at)
    end do
  end subroutine
end module
subroutine kernel(x, y) bind(c)
  use lists
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  type(list) :: items
  class(*), pointer :: item
  integer :: i, j
  do i = 1, 3
    call items%append(source(x(i), x(i + 3)))
  end do
  call items%append(x(7)*x(8))
  call items%append(3)
  call items%append('offset')
  y = 0
  do i = 1, items%n
    item => items%get(i)
    select type (item)
    type is (source)
      y = y + [(item%strength/(1 + (item%position - j)**2), j=1, 4)]
    type is (real(8))
      y = y*item
    type is (integer)
      y = y/item
    type is (character(*))
      y = y + len(item)
    end select
  end do
end subroutine
