! The error of predicting each site from its nearest neighbours, with one small Cholesky solve for each.
! kriging.c has the harness, and the same lines in C.

function misfit(n, m, site, theta, z, near) bind(c) result(total)
  use iso_c_binding
  implicit none
  integer(c_int), value :: n, m
  real(c_double), intent(in) :: site(2, n), theta(3), z(n)
  integer(c_int), intent(in) :: near(m, n)
  real(c_double) :: total, a(m, m), w(m), s
  integer :: p, i, j

  total = 0
  do p = 1, n
    do j = 1, m
      do i = j, m
        a(i, j) = covariance(near(i, p), near(j, p))
      end do
      a(j, j) = a(j, j) + theta(3)
      w(j) = covariance(near(j, p), p)
    end do
    do j = 1, m
      do i = 1, j - 1
        a(j:m, j) = a(j:m, j) - a(j:m, i) * a(j, i)
      end do
      s = sqrt(a(j, j))
      a(j:m, j) = a(j:m, j) / s
    end do
    do j = 1, m
      w(j) = w(j) / a(j, j)
      w(j + 1:m) = w(j + 1:m) - a(j + 1:m, j) * w(j)
    end do
    s = z(p)
    do j = m, 1, -1
      w(j) = (w(j) - dot_product(a(j + 1:m, j), w(j + 1:m))) / a(j, j)
      s = s - w(j) * z(near(j, p))
    end do
    total = total + s**2
  end do

contains

  real(c_double) function covariance(k, l)
    integer, intent(in) :: k, l
    covariance = theta(1) / (1 + theta(2) * ((site(1, k) - site(1, l))**2 + (site(2, k) - site(2, l))**2))
  end function
end function
