! What flang leaves to its runtime even at -O2, on reals of each kind and on derived types.
module bags
  implicit none
  type bag
    real(8), allocatable :: items(:)
  end type
  type pair
    real(8) :: a, b
  end type
contains
  pure real(8) function blend(a, b)
    real(8), intent(in) :: a, b
    blend = a*b + a
  end function
  pure type(pair) function composed(p, q)
    type(pair), intent(in) :: p, q
    composed = pair(p%a*q%a, p%a*q%b + p%b)
  end function
  real(8) function total(a)
    real(8), intent(in) :: a(..)
    select rank (a)
    rank (1); total = sum(a**2)
    rank (2); total = sum(a(1, :)*a(2, :))
    rank default; total = 0
    end select
  end function
  real(8) function first_items(b)
    type(bag), intent(in) :: b(2)
    first_items = b(1)%items(1)*b(2)%items(1)
  end function
end module

subroutine kernel(x, y) bind(c)
  use bags
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  real(8), target :: flat(8)
  real(8), pointer :: square(:, :), shifted(:)
  real(10) :: wide(2, 4)
  type(bag), allocatable :: few(:), many(:, :)
  type(pair) :: p
  integer :: dim, i, counts(2, 2)
  dim = merge(1, 2, x(1) > 1)
  wide = reshape(x, [2, 4])
  counts = reshape([1, 2, 3, 4], [2, 2])
  y(1) = erfc_scaled(x(1)) + erfc_scaled(9*x(2)) + set_exponent(x(3), 2) + rrspacing(x(4))*1d-15 &
         + sum(bessel_jn(0, 3, x(5))) + sum(bessel_yn(1, 3, 2 + x(6))) &
         + real(sum(product(wide, dim)), 8)*product(sum(counts, dim))
  p = reduce([(pair(x(i), x(i + 4)), i=1, 4)], composed)
  y(2) = reduce(x, blend, mask=x > 0.5d0) + p%a*p%b + sum(transfer(p, [0d0])**2)
  flat = x
  square(1:2, 1:4) => flat
  shifted(0:) => flat(2::2)
  forall (i=1:4) square(:, i) = square(:, 5 - i)*shifted(i - 1)
  y(3) = total(square) + total(shifted) + sum(matmul(counts, square)**2)
  few = [bag(x(1:2)), bag(x(3:5)), bag(x(6:8))]
  many = spread(few, 1, 2)
  few = pack(many, reshape([(mod(i, 3) > 0, i=1, 6)], [2, 3]))
  few = cshift(few, dim)
  y(4) = first_items(few(1:3:2)) + product(few(4)%items)
end subroutine
