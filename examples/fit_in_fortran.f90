! From Fortran: fits a straight line whose log density is Fortran code.
! It fails unless the log evidence agrees with the closed form.
module straight_line
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use cuelbo, only: cuelbo_density
  implicit none

  real(dp), parameter :: log_two_pi = log(8*atan(1.0_dp))

  !> y is N(intercept + slope x, 1), and both unknowns are N(0, 1) beforehand.
  type, extends(cuelbo_density) :: line
    real(dp), allocatable :: x(:), y(:)
  contains
    procedure :: evaluate
    procedure :: exact_log_evidence
  end type

contains

  integer function evaluate(self, z, log_density, gradient) result(code)
    class(line), intent(inout) :: self
    real(dp), intent(in) :: z(:, :)
    real(dp), intent(out) :: log_density(:)
    real(dp), intent(out), optional :: gradient(:, :)
    real(dp) :: residual(size(self%y))
    integer :: s
    do s = 1, size(z, 2)
      residual = self%y - z(1, s) - z(2, s)*self%x
      log_density(s) = -(sum(residual**2) + sum(z(:, s)**2) + (size(residual) + 2)*log_two_pi)/2
      if (present(gradient)) gradient(:, s) = [sum(residual), sum(residual*self%x)] - z(:, s)
    end do
    code = 0
  end function

  !> With A = I + X'X and b = X'y, it is -(n log 2 pi + log |A| + y'y - b' inverse(A) b) / 2.
  real(dp) function exact_log_evidence(self)
    class(line), intent(in) :: self
    real(dp) :: a11, a12, a22, b1, b2, determinant, explained
    a11 = 1 + size(self%x)
    a12 = sum(self%x)
    a22 = 1 + sum(self%x**2)
    b1 = sum(self%y)
    b2 = sum(self%x*self%y)
    determinant = a11*a22 - a12**2
    explained = (a22*b1**2 - 2*a12*b1*b2 + a11*b2**2)/determinant
    exact_log_evidence = &
        -(size(self%y)*log_two_pi + log(determinant) + sum(self%y**2) - explained)/2
  end function
end module straight_line

program fit_in_fortran
  use cuelbo
  use straight_line
  implicit none

  type(line), target :: density
  type(cuelbo_options) :: options
  type(cuelbo_context) :: context
  type(cuelbo_model) :: model
  type(cuelbo_result) :: check, fit
  real(dp) :: evidence, error, mean, sd

  print '(a)', 'A line through made-up points'
  density%x = [0.0_dp, 0.5_dp, 1.0_dp, 1.5_dp, 2.0_dp, 2.5_dp]
  density%y = [0.1_dp, 1.9_dp, 0.8_dp, 2.6_dp, 2.1_dp, 3.9_dp]

  call context%create()
  call options%set('names', [character(9) :: 'intercept', 'slope'])
  call model%from_callback(density, 2, options)

  call cuelbo_check_gradient(context, model, [0.3_dp, 0.7_dp], check)
  print '(a)', check%text('message')
  if (.not. check%flag('passed')) error stop 'the gradient is wrong'

  call cuelbo_fit(context, model, fit)
  evidence = fit%number('log_evidence.value')
  error = fit%number('log_evidence.se')
  call fit%posterior('slope', mean, sd)
  print '("slope ", f5.2, " +/- ", f4.2)', mean, sd
  print '("log evidence ", f0.4, " +/- ", f6.4, " (exact: ", f0.4, ")")', &
      evidence, error, density%exact_log_evidence()
  if (.not. (error < 0.01_dp .and. abs(evidence - density%exact_log_evidence()) < 5*error)) then
    error stop 'the log evidence is wrong'
  end if

  call fit%destroy()
  call check%destroy()
  call model%destroy()
  call options%destroy()
  call context%destroy()
end program fit_in_fortran
