! Tests what the Fortran module adds to the C interface: array order, indices, texts and statuses.
module test_callbacks
  use, intrinsic :: iso_c_binding
  use cuelbo
  implicit none

  type, extends(cuelbo_density) :: failing_density
    integer :: code = -12345
  contains
    procedure :: evaluate
  end type

  type, extends(cuelbo_progress) :: canceller
    integer :: code = 0
    character(:), allocatable :: task
    integer(c_int64_t) :: left = -1
  contains
    procedure :: report
  end type

contains

  integer function evaluate(self, z, log_density, gradient)
    class(failing_density), intent(inout) :: self
    real(c_double), intent(in) :: z(:, :)
    real(c_double), intent(out) :: log_density(:)
    real(c_double), intent(out), optional :: gradient(:, :)
    log_density = -sum(z**2, 1)/2
    if (present(gradient)) gradient = -z
    evaluate = self%code
  end function

  integer function report(self, task, done, total)
    class(canceller), intent(inout) :: self
    character(*), intent(in) :: task
    integer(c_int64_t), intent(in) :: done, total
    self%task = task
    self%left = total - done
    report = self%code
  end function
end module test_callbacks

program fortran_module
  use expectations
  use test_callbacks
  implicit none

  type(canceller), target :: progress
  type(cuelbo_context) :: context
  type(cuelbo_options) :: options
  type(cuelbo_result) :: result
  type(cuelbo_approximation) :: q
  type(cuelbo_model) :: models(2)

  call options%set('device', 'cpu   ')
  call options%set_progress(progress)
  call context%create(options)
  call options%destroy()
  call context%describe(result)
  call expect(result%text('device') == 'cpu', 'trailing blanks are ignored')
  call expect(.not. c_associated(context%stream()), 'the CPU has no stream')

  call test_approximations()
  call test_regressions()
  call test_estimators()
  call test_comparison()
  call test_log_weights()
  call test_scores()
  call test_codes()

  call models%destroy()
  call q%destroy()
  call result%destroy()
  call context%destroy()

contains

  subroutine test_approximations()
    real(dp), parameter :: cholesky(2, 2) = reshape([2, 3, 0, 4], [2, 2])
    real(dp) :: draws(2, 5), u(2, 5)
    call q%full_rank([1.0_dp, -1.0_dp], cholesky)
    call q%describe(result)
    call expect_same(result%numbers('sd'), [2.0_dp, 5.0_dp], 'the sds of a Cholesky factor')
    draws = q%draw(5, seed=3)
    u(1, :) = (draws(1, :) - 1)/2
    u(2, :) = (draws(2, :) + 1 - 3*u(1, :))/4
    call expect_same(q%log_density(draws), -sum(u**2, 1)/2 - log(64*atan(1.0_dp)), 'log q')
    u(1, 1:2) = q%log_density(transpose(draws), status)
    call expect_refusal('size(points, 1) must be 2, not 5')

    call q%convert('student', 7)
    call q%mean_field([0.0_dp], [1.0_dp, 1.0_dp], status)
    call expect_refusal('size(sd) must be 1, not 2')
    call q%describe(result)
    call expect(nint(result%number('size')) == 7, 'a failure leaves q as it was')
  end subroutine

  subroutine test_regressions()
    real(dp), parameter :: x(5, 2) = reshape([0, 1, 2, 3, 4, 1, 3, 2, 5, 1], [5, 2])
    real(dp), parameter :: y(5) = [1, 0, 2, 3, 3]
    type(cuelbo_table) :: table
    real(dp), allocatable :: from_table(:)
    real(dp) :: constrained(4, 1)
    call table%add('a', x(:, 1))
    call table%add('b', x(:, 2))
    call table%add('y', y)
    call cuelbo_models_from_calls(table, ['gaussian(y ~ a + b)', 'gaussian(y ~ a)    '], models)
    call expect(models(2)%dim() == 3, 'the second call makes the second model')
    call q%mean_field(spread(0.0_dp, 1, 4), spread(0.1_dp, 1, 4))
    call cuelbo_estimate(context, models(1), q, result)
    allocate (from_table, source=result%numbers('gradient'))

    call options%set('names', ['a   ', 'long'])
    call options%set('standardize', .true.)
    call models(1)%from_arrays('gaussian', x, y, options)
    call options%destroy()
    call cuelbo_estimate(context, models(1), q, result)
    call expect_same(result%numbers('gradient'), from_table, 'arrays are (rows, columns)')
    constrained = models(1)%constrain(reshape([1.0_dp, 2.0_dp, 3.0_dp, 0.0_dp], [4, 1]))
    call expect_same(constrained(:, 1), [1.0_dp, 2.0_dp, 3.0_dp, 1.0_dp], 'constrained draws')

    call models(1)%describe(result)
    call expect(result%text('reported', 3) == 'long', 'indices start at 1')
    call expect(result%text('reported', 0, status) == '', 'a failure gives no text')
    call expect_refusal('index 0 is out of range')
    block
      type(cuelbo_model) :: positive
      call positive%from_arrays('lognormal', x, y + 1)
      call expect(positive%dim() == 4, 'a lognormal model has a sigma')
      call positive%destroy()
    end block
    call table%read('absent.csv', status)
    call expect_refusal('absent.csv')
    call table%destroy()
  end subroutine

  subroutine test_estimators()
    type(cuelbo_estimator) :: estimator
    type(cuelbo_device_estimate), target :: estimate
    real(dp), target :: gradient(8)
    call q%set_parameters(q%parameters() + 0.25_dp)
    call options%set('samples', 256)
    call cuelbo_estimate(context, models(1), q, result, options)
    call estimator%create(context, models(1), q, options)
    call estimator%enqueue(q, c_loc(estimate), c_loc(gradient), size(gradient))
    call expect_same([estimate%value], result%numbers('bound.value'), 'an enqueued value')
    call expect_same(gradient, result%numbers('gradient'), 'an enqueued gradient')
    call estimator%destroy()

    call options%set('gradient', ['stl ', 'rloo'])
    call options%set('sampling', 'iid')
    call options%set('k', 1)
    call cuelbo_variance(context, models(1), q, result, options)
    call expect(result%count('rows.variance') == 2, 'one row for each gradient')
    call options%destroy()
  end subroutine

  subroutine test_comparison()
    type(cuelbo_result) :: fit
    call options%set('max_samples', 1024)
    call cuelbo_compare(context, models, result, options)
    call options%destroy()
    call result%fit(2, fit)
    call expect(fit%text('model') == 'gaussian(y ~ a)', 'models are counted from 1')
    call result%fit(3, fit, status)
    call expect_refusal('index 3 is out of range')
    call fit%save('fortran_fit.json')
    call check_posterior(fit)
    call result%load('fortran_fit.json')
    call result%approximation(q)
    call expect_same(q%parameters(), fit%numbers('q.parameters'), 'a saved q')
    call expect(index(result%json(), '"log_evidence"') > 0, 'the JSON has the evidence')
    call fit%destroy()
  end subroutine

  !> A line's prediction is its intercept at zero, and that plus its slope at one.
  subroutine check_posterior(fit)
    type(cuelbo_result), intent(in) :: fit
    type(cuelbo_table) :: rows
    real(dp), allocatable :: fitted(:), se(:), means(:)
    real(dp) :: line(2)
    call rows%add('a', [0.0_dp, 1.0_dp])
    call cuelbo_predict(context, fit, rows, result)
    call rows%destroy()
    allocate (fitted, source=result%numbers('predictions.fitted'))
    allocate (se, source=result%numbers('predictions.se'))
    allocate (means, source=fit%numbers('summary.mean'))
    line = means(1) + [0.0_dp, means(2)]
    call expect(all(abs(fitted - line) < 4*se), 'predictions follow the summary')
    call fit%draws(result)
    call expect(size(result%numbers('values')) == 3*4000, 'each unknown has 4000 draws')
  end subroutine

  subroutine test_log_weights()
    real(dp) :: interleaved(2, 128)
    integer :: i
    interleaved(1, :) = [(sin(real(i, dp)), i=1, 128)]
    interleaved(2, :) = 100
    call cuelbo_weights(context, interleaved(1, :), result)
    call expect_same(result%numbers('elbo.value'), [sum(interleaved(1, :))/128], 'strided weights')
  end subroutine

  !> One row lies far off the line that the others follow.
  subroutine test_scores()
    type(cuelbo_table) :: table
    type(cuelbo_result) :: fit
    real(dp) :: x(200), y(200), scores(200)
    integer :: i, unit
    x = [(sin(real(i, dp)), i=1, 200)]
    y = x + 0.1_dp*[(cos(7.0_dp*i), i=1, 200)]
    call table%add('x', x)
    call table%add('y', y)
    call models(1)%from_call(table, 'vae(x + y, latent=1, hidden=0)')
    call options%set('max-iterations', 2)
    call options%set('round-steps', 20)
    call cuelbo_fit(context, models(1), fit, options)
    call options%destroy()
    call table%destroy()
    y(17) = 30
    call table%add('x', x)
    call table%add('y', y)
    call cuelbo_score(context, fit, table, result)
    scores = result%numbers('table.score')
    call expect(maxloc(scores, 1) == 17, 'the planted row is the strangest')
    open (newunit=unit, file='fortran_rows.txt')
    write (unit, '("x y", /, (2es26.17))') (x(i), y(i), i=1, 200)
    close (unit)
    call options%set('top', 1)
    call cuelbo_score(context, fit, 'fortran_rows.txt', result, options)
    call expect_same(result%numbers('strangest.score'), scores(17:17), 'a score from a file')
    call options%destroy()
    call table%destroy()
    call fit%destroy()
  end subroutine

  subroutine test_codes()
    type(failing_density), target :: density
    call models(1)%from_callback(density, 3)
    call cuelbo_fit(context, models(1), result, status=status)
    call expect(status == cuelbo_callback_failed, 'a callback can fail')
    call expect(cuelbo_last_callback_code() == density%code, 'its code is intact')
    density%code = 0
    progress%code = 9
    call cuelbo_fit(context, models(1), result, status=status)
    call expect(status == cuelbo_cancelled, 'progress can cancel')
    call expect(cuelbo_last_callback_code() == 9, 'the cancelling code is intact')
    call expect(len(progress%task) > 0, 'the task is named')
  end subroutine
end program fortran_module
