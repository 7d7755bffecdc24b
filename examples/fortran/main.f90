! How does the temperature at a rod's far end depend on its materials?
program sensitivities
  use materials
  use rods
  implicit none
  external :: f__enzyme_autodiff
  real(dp) :: p(4) = [1.5_dp, 0.5_dp, 0.4_dp, 0.2_dp], slopes(4) = 0
  real(dp) :: temperature, seed = 1, step(4), above, below
  integer :: steps, i

  steps = 500
  call f__enzyme_autodiff(far_end, p, slopes, temperature, seed)

  print '(a, f9.6)', 'temperature', temperature
  print '(a)', '     slope  difference'
  do i = 1, 4
    step = 0
    step(i) = 1e-6_dp
    call far_end(p + step, above)
    call far_end(p - step, below)
    print '(f10.6, f12.6)', slopes(i), (above - below)/(2*step(i))
  end do

contains

  subroutine far_end(p, temperature)
    real(dp), intent(in) :: p(4)
    real(dp), intent(out) :: temperature
    type(rod) :: sample
    call sample%add(metal(cold=p(1), loss=p(2)))
    call sample%add(ceramic(p(3:4)))
    call sample%heat(steps)
    temperature = sample%temperature(size(sample%temperature))
  end subroutine
end program
