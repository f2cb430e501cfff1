  ! ---- Approximations ----

  subroutine q_mean_field(self, mean, sd, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: mean(:), sd(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_extent('size(sd)', size(sd, kind=c_size_t), size(mean, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_approximation_mean_field(mean, sd, &
        size(mean, kind=c_size_t), made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> `cholesky` is lower triangular: cholesky(i, j) is 0 where j > i.
  subroutine q_full_rank(self, mean, cholesky, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: mean(:), cholesky(:, :)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    integer(c_size_t) :: dim
    dim = size(mean, kind=c_size_t)
    outcome = require_extent('size(cholesky, 1)', size(cholesky, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = require_extent('size(cholesky, 2)', &
        size(cholesky, 2, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_approximation_full_rank(mean, transpose(cholesky), dim, &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine q_convert(self, family, family_size, status)
    class(cuelbo_approximation), intent(inout) :: self
    character(*), intent(in) :: family
    integer, intent(in), optional :: family_size
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    integer(c_int) :: chosen
    chosen = 0
    if (present(family_size)) chosen = family_size
    outcome = c_approximation_convert(self%handle, to_c(family), chosen, made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine q_describe(self, result, status)
    class(cuelbo_approximation), intent(in) :: self
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_approximation_describe(self%handle, made)
    call adopt(result, made, outcome, status)
  end subroutine

  function q_parameters(self, status) result(values)
    class(cuelbo_approximation), intent(in) :: self
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:)
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    parameter_count = 0
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    allocate (values(parameter_count))
    if (outcome == cuelbo_ok) outcome = c_approximation_parameters(self%handle, values, &
        parameter_count)
    call check(outcome, status)
  end function

  subroutine q_set_parameters(self, values, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: values(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_approximation_with_parameters(self%handle, values, size(values, kind=c_size_t), &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  function q_draw(self, count, seed, status) result(draws)
    class(cuelbo_approximation), intent(in) :: self
    integer, intent(in) :: count
    integer, intent(in), optional :: seed
    integer, intent(out), optional :: status
    real(c_double), allocatable :: draws(:, :)
    integer(c_int64_t) :: chosen
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    chosen = 0
    if (present(seed)) chosen = seed
    dim = 0
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    allocate (draws(dim, count))
    if (outcome == cuelbo_ok) outcome = c_approximation_draw(self%handle, int(count, c_size_t), &
        chosen, draws, size(draws, kind=c_size_t))
    call check(outcome, status)
  end function

  function q_log_density(self, points, status) result(values)
    class(cuelbo_approximation), intent(in) :: self
    real(c_double), intent(in) :: points(:, :)
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:)
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    allocate (values(size(points, 2)))
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    if (outcome == cuelbo_ok) outcome = require_extent('size(points, 1)', &
        size(points, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_approximation_log_density(self%handle, points, &
        size(points, 2, kind=c_size_t), values, size(values, kind=c_size_t))
    call check(outcome, status)
  end function
