! Tests sweeps of many data sets in Fortran. Each is one y from Normal(z, 1), where z is standard
! normal, so its evidence is that of Normal(0, sqrt 2).
module test_data_sets
  use cuelbo
  use cuelbo_traced
  use expectations
  implicit none

  integer, parameter :: total = 40, faulty = 7
  real(dp), parameter :: log_two_pi = log(8*atan(1.0_dp))

  type, extends(cuelbo_series) :: traced_series
    real(dp) :: y(total)
  contains
    procedure :: build
  end type

  type, extends(cuelbo_densities) :: shared_density
    real(dp) :: y(total)
  contains
    procedure :: evaluate
  end type

contains

  integer function build(self, index, model) result(code)
    class(traced_series), intent(inout) :: self
    integer, intent(in) :: index
    type(cuelbo_model), intent(inout) :: model
    type(cuelbo_builder) :: b
    type(cuelbo_value) :: z
    call b%create('one')
    z = b%real('z')
    call b%prior(z, normal(0, merge(-1, 1, index == faulty)), code)
    call b%observe(b%data('y', self%y(index:index)), normal(z, 1), code)
    call b%build(model, code)
    call b%destroy()
  end function

  integer function evaluate(self, sets, z, log_density, gradient) result(code)
    class(shared_density), intent(inout) :: self
    integer, intent(in) :: sets(:)
    real(dp), intent(in) :: z(:, :)
    real(dp), intent(out) :: log_density(:)
    real(dp), intent(out), optional :: gradient(:, :)
    log_density = -(z(1, :)**2 + (self%y(sets) - z(1, :))**2)/2 - log_two_pi
    if (present(gradient)) gradient(1, :) = self%y(sets) - 2*z(1, :)
    code = merge(1, 0, any(sets == faulty))
  end function
end module test_data_sets

program fortran_data_sets
  use test_data_sets
  implicit none

  type(traced_series) :: series
  type(shared_density), target :: density
  type(cuelbo_context) :: context
  type(cuelbo_options) :: options, sets(total)
  type(cuelbo_model) :: models(total)
  type(cuelbo_result) :: sweep
  integer :: i

  series%y = [(0.25_dp*i, i=1, total)]
  density%y = series%y
  call options%set('device', 'cpu')
  call options%set('precision', 'f64')
  call context%create(options)

  call cuelbo_sweep(context, series, total, sweep)
  call expect_evidences()
  call expect(sweep%text('troubled.group') == '7', 'groups count from 1')
  call expect(index(sweep%text('troubled.failure'), 'cuelbo_apply: ') == 1, 'the cause is kept')
  call cuelbo_sweep(context, series, 2, sweep, names=['one  ', 'other'])
  call expect(sweep%text('models.group', 2) == 'other', 'groups can be named')
  call cuelbo_sweep(context, series, 2, sweep, names=['one'], status=status)
  call expect_refusal('size(names) must be 2, not 1')
  call cuelbo_sweep(context, series, -1, sweep, status=status)
  call expect_refusal('the number of models must be from 1')

  call sets(faulty)%set('name', 'broken')
  call cuelbo_models_from_callback(density, 1, models, sets=sets)
  call cuelbo_sweep(context, models, sweep)
  call expect_evidences()
  call expect(sweep%text('troubled.model') == 'broken', 'a data set has its own name')
  call cuelbo_models_from_callback(density, 1, models, sets=sets(2:), status=status)
  call expect_refusal('size(sets) must be 40, not 39')

  call models%destroy()
  call sets%destroy()
  call options%destroy()
  call sweep%destroy()
  call context%destroy()

contains

  subroutine expect_evidences()
    real(dp) :: errors(total)
    call expect(nint(sweep%number('failed')) == 1, 'one model fails')
    call expect(sweep%count('models.rank') == total, 'every model is listed')
    errors = sweep%numbers('models.log_evidence.value') &
        + (series%y**2/2 + log_two_pi + log(2.0_dp))/2
    call expect(all(abs(errors) < 5*sweep%numbers('models.log_evidence.se') &
        .neqv. [(i == faulty, i=1, total)]), 'the evidences of the others')
  end subroutine
end program fortran_data_sets
