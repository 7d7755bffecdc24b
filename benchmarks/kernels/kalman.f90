! The log likelihood of a linear state-space model, by a Kalman filter that takes one sensor at a time.
! kalman.c has the harness, and the same lines in C.

function likelihood(n, m, steps, f, h, noise, y) bind(c) result(total)
  use iso_c_binding
  implicit none
  integer(c_int), value :: n, m, steps
  real(c_double), intent(in) :: f(n, n), h(n, m), noise(n + m), y(m, steps)
  real(c_double) :: total, x(n), moved(n), gain(n), p(n, n), fp(n, n), s, innovation
  integer :: t, i, j, k

  total = 0
  x = 0
  p = 0
  do i = 1, n
    p(i, i) = 1
  end do
  do t = 1, steps
    moved = 0
    fp = 0
    do j = 1, n
      moved = moved + f(:, j) * x(j)
      do k = 1, n
        fp(:, j) = fp(:, j) + f(:, k) * p(k, j)
      end do
    end do
    x = moved
    p = 0
    do j = 1, n
      do k = 1, n
        p(:, j) = p(:, j) + fp(:, k) * f(j, k)
      end do
      p(j, j) = p(j, j) + noise(j)
    end do
    do k = 1, m
      do i = 1, n
        gain(i) = dot_product(p(:, i), h(:, k))
      end do
      s = dot_product(h(:, k), gain) + noise(n + k)
      innovation = y(k, t) - dot_product(h(:, k), x)
      x = x + gain * (innovation / s)
      do j = 1, n
        p(:, j) = p(:, j) - gain * (gain(j) / s)
      end do
      total = total - 0.5d0 * (log(s) + innovation**2 / s)
    end do
  end do
end function
