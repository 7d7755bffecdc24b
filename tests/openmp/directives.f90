! Worksharing, synchronisation, tasks and threadprivate data in Fortran.
! flags: -fopenmp
module grid
  use, intrinsic :: iso_c_binding, only: dp => c_double
  implicit none
  real(dp) :: own
  !$omp threadprivate(own)
end module grid

subroutine kernel(x, y) bind(c)
  use grid
  implicit none
  real(dp), intent(in) :: x(8)
  real(dp), intent(out) :: y(4)
  real(dp), allocatable :: table(:, :), doubled(:, :)
  real(dp) :: total, peak, bins(3), guarded, chosen
  integer :: i, j
  allocate (table(8, 6), doubled(8, 6))
  total = 0; peak = -1; bins = 0; guarded = 0
  own = x(1)*x(2)
  !$omp parallel num_threads(3) copyin(own) private(chosen)
  !$omp single
  chosen = cos(x(3))
  !$omp end single copyprivate(chosen)
  !$omp do collapse(2) schedule(monotonic:dynamic, 5) reduction(max:peak) reduction(+:bins)
  do j = 1, 6
    do i = 1, 8
      table(i, j) = sin(x(i)*x(j))*own + chosen
      peak = max(peak, x(i) + i*j)
      bins(1 + mod(i, 3)) = bins(1 + mod(i, 3)) + table(i, j)
      !$omp atomic
      total = total + table(i, j)**2
    end do
  end do
  !$omp workshare
  doubled = table*table
  !$omp end workshare
  !$omp sections
  !$omp section
  !$omp critical
  guarded = guarded + doubled(2, 3)
  !$omp end critical
  !$omp section
  !$omp task
  y(1) = doubled(5, 1)*x(8)
  !$omp end task
  !$omp end sections
  !$omp end parallel
  !$omp parallel do if (x(1) > 1) reduction(+:guarded)
  do i = 1, 8
    guarded = guarded + table(i, 2)*x(i)
  end do
  y(2:4) = [total*peak/100, bins(1)*bins(3)/100, guarded]
end subroutine kernel
