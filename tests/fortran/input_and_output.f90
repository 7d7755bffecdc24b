! Active values are printed, text is built and read, and the program may stop.
subroutine kernel(x, y) bind(c)
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp) :: u(4), factor, table(2)
  character(len=40) :: line
  character(len=:), allocatable :: label
  integer :: n, unit

  u = x(1:4)*x(5:8)
  if (u(1) < 0) stop 'negative'
  if (u(2) < 0) error stop 3
  label = 'u'
  label = trim(label)//' ='
  print *, label, u(1), u, cmplx(u(1), u(2), dp)
  open (newunit=unit, status='scratch')
  write (unit, '(4f8.3)') u(4:1:-1)
  close (unit)
  write (line, '(i2, a)') 3, ' 1.5 0.25 0.75'
  factor = x(1)
  table = x(2:3)
  y(1:2) = factor*table
  read (line, *) n, factor, table
  y(3:4) = u(n:n + 1)*factor*table*len_trim(adjustl(line))
end subroutine kernel
