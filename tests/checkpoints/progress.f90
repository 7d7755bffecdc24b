! Each step allocates a new field, and moves it into place.
function model(n, steps, x) bind(c)
  integer, value :: n, steps
  real(8) :: model, x(n)
  real(8), allocatable :: u(:), next(:)
  u = x
  do k = 1, steps
    next = u
    next(2:n) = u(2:n) + 1d-3 * (u(1:n - 1) - u(2:n)) / (1 + u(2:n)**2)
    call move_alloc(next, u)
    if (mod(k, 500) == 0) print '(I5, 2F10.6)', k, u(1:2)
  end do
  flush(6)
  model = sum(u**2)
end function
