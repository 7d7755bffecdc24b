! Final procedures of each kind and defined assignment of components, which all do arithmetic.
module ledger
  implicit none
  real(8) :: spent
  type account
    real(8) :: balance = 0
  contains
    final :: close_one, close_many
  end type
  type, extends(account) :: savings
    real(8), allocatable :: interest(:)
  contains
    final :: close_savings
  end type
  type doubling
    real(8) :: amount = 0
  contains
    procedure :: set
    generic :: assignment(=) => set
  end type
  type customer
    type(account) :: current
    class(account), allocatable :: extra
  end type
  type wallet
    type(doubling) :: coins(2)
    type(doubling), allocatable :: note
    real(8), allocatable :: rest(:)
  end type
contains
  subroutine close_one(self)
    type(account), intent(inout) :: self
    spent = spent + self%balance**2
  end subroutine
  subroutine close_many(self)
    type(account), intent(inout) :: self(:)
    spent = spent + product(self%balance)
  end subroutine
  impure elemental subroutine close_savings(self)
    type(savings), intent(inout) :: self
    if (allocated(self%interest)) self%balance = self%balance*sum(self%interest)
  end subroutine
  elemental subroutine set(to, from)
    class(doubling), intent(inout) :: to
    type(doubling), intent(in) :: from
    to%amount = to%amount + 2*from%amount
  end subroutine
end module

subroutine kernel(x, y) bind(c)
  use ledger
  implicit none
  real(8), intent(in) :: x(8)
  real(8), intent(out) :: y(4)
  type(account), allocatable :: several(:)
  type(savings), allocatable :: saved(:)
  type(wallet) :: first, second
  spent = 0
  block
    type(customer) :: a, b
    a%current%balance = x(1)
    allocate (savings :: a%extra)
    a%extra%balance = x(2)
    select type (s => a%extra)
    type is (savings)
      s%interest = x(3:4)
    end select
    b%current%balance = x(5)
    b = a
  end block
  y(1) = spent
  allocate (several(3), saved(2))
  several%balance = x(4:6)
  saved%balance = x(7:8)
  saved(2)%interest = x(1:2)
  deallocate (several)
  y(2) = spent
  deallocate (saved)
  y(3) = spent
  first%coins%amount = x(1:2)
  second%coins%amount = x(3:4)
  allocate (first%note)
  first%note%amount = x(5)
  first%rest = x(6:8)
  second = first
  y(4) = product(second%coins%amount)*second%note%amount + product(second%rest)
end subroutine
