! Namelists, and the input and output of whole derived types. What is read has no derivative, and
! what is left out keeps its own.
module settings
  implicit none
  type point
    real(8) :: at(2)
    integer :: tag
    real :: mass
  end type
  type labelled
    real(8) :: amount
  contains
    procedure :: show
    generic :: write(formatted) => show
  end type
  real(8) :: gain
contains
  subroutine show(self, unit, style, sizes, status, message)
    class(labelled), intent(in) :: self
    integer, intent(in) :: unit, sizes(:)
    character(*), intent(in) :: style
    integer, intent(out) :: status
    character(*), intent(inout) :: message
    write (unit, '(a,f8.3)', iostat=status) 'amount', self%amount
  end subroutine
end module

subroutine kernel(x, y) bind(c)
  use settings
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  character(80) :: text, problem
  real(8), allocatable :: spare(:)
  real(8) :: rates(3)
  integer :: steps, status
  type(point) :: p, q
  namelist /model/ gain, rates, steps, q
  gain = x(1); rates = x(2:4); steps = 1
  p = point(x(5:6), 1, 1.0); q = point(x(7:8), 2, 2.0)
  text = '&model rates(2) = 0.5, steps = 3, q%at(1) = 4 /'
  read (text, nml=model)
  text = ', 1.5, 7, 2.5'
  read (text, *) p
  y(1) = gain*product(rates)*steps
  y(2) = product(p%at)*p%tag*p%mass
  y(3) = product(q%at)*q%mass
  deallocate (spare, stat=status, errmsg=problem)
  y(4) = x(1)*status*len_trim(problem)
  if (x(1) > 1.5d0) then
    write (*, nml=model)
    print *, p, labelled(y(1))
  end if
end subroutine
