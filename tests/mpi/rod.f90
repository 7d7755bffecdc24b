! A rod that is cut into one piece for each rank. It prints a slope and a central difference.
module rod
  implicit none
  include 'mpif.h'
  integer, parameter :: n = 5
  integer :: line, rank
contains
  subroutine misfit(x, y)
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: y
    real(8), allocatable, asynchronous :: u(:)
    real(8) :: peak, sums(2)
    integer :: left, right, step, error, count, requests(2), status(MPI_STATUS_SIZE)
    allocate(u(0:n + 1), source=0d0)
    u(1:n) = x
    do step = 1, 4
      call MPI_Cart_shift(line, 0, 1, left, right, error)
      call MPI_Irecv(u(0), 1, MPI_DOUBLE_PRECISION, left, MPI_ANY_TAG, line, requests(1), error)
      call MPI_Isend(u(n), 1, MPI_DOUBLE_PRECISION, right, step, line, requests(2), error)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
      call MPI_Sendrecv(u(1), 1, MPI_REAL8, left, 0, u(n + 1), 1, MPI_REAL8, right, 0, line, &
                        status, error)
      call MPI_Get_count(status, MPI_REAL8, count, error)
      u(1:n) = u(1:n) + 0.1d0 * (1 + count) * u(1:n) * (u(0:n - 1) - 2 * u(1:n) + u(2:n + 1))
    end do
    sums = [sum(u(1:n)**2), u(2) * (1 + rank)]
    call MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE_PRECISION, MPI_SUM, line, error)
    call MPI_Allreduce(u(3), peak, 1, MPI_DOUBLE_PRECISION, MPI_MAX, line, error)
    y = sums(1) * sin(sums(2)) / peak
  end subroutine
end module

program main
  use rod
  implicit none
  external :: f__enzyme_autodiff
  real(8) :: x(n), v(n), dx(n), y, dy, above, below, pair(2)
  integer :: ranks, error, i
  call MPI_Init(error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .false., line, error)
  call MPI_Comm_rank(line, rank, error)
  x = [(1 + 0.6d0 * sin(1.7d0 * i + 2.3d0 * rank), i = 1, n)]
  v = [(cos(2.9d0 * i + rank), i = 1, n)]
  dx = 0
  dy = 1
  call f__enzyme_autodiff(misfit, x, dx, y, dy)
  call misfit(x + 1d-6 * v, above)
  call misfit(x - 1d-6 * v, below)
  pair = [dot_product(dx, v), (above - below) / 2d-6]
  call MPI_Allreduce(MPI_IN_PLACE, pair, 2, MPI_DOUBLE_PRECISION, MPI_SUM, line, error)
  if (rank == 0) print '(2es22.12)', pair
  call MPI_Finalize(error)
end program
