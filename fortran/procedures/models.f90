  ! ---- Models ----

  subroutine model_from_call(self, table, model_call, options, status)
    class(cuelbo_model), intent(inout) :: self
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: model_call
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_model_from_call(table%handle, to_c(model_call), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine cuelbo_models_from_calls(table, calls, models, options, status)
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: calls(:)
    type(cuelbo_model), intent(inout) :: models(:)
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_texts), target :: packed
    type(c_ptr) :: made(size(calls))
    integer(c_int) :: outcome
    call pack_texts(calls, packed)
    outcome = require_extent('size(models)', size(models, kind=c_size_t), &
        size(calls, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_models_from_calls(table%handle, packed%addresses, &
        size(calls, kind=c_size_t), handle_of(options), made)
    call adopt_models(models, made, outcome, status)
  end subroutine

  subroutine adopt_models(models, made, outcome, status)
    type(cuelbo_model), intent(inout) :: models(:)
    type(c_ptr), intent(in) :: made(:)
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: status
    integer :: i
    call check(outcome, status)
    if (outcome /= cuelbo_ok) return
    do i = 1, size(models)
      call adopt(models(i), made(i), outcome)
    end do
  end subroutine

  !> `predictors` is (rows, columns).
  subroutine model_from_arrays(self, likelihood, predictors, response, options, status)
    class(cuelbo_model), intent(inout) :: self
    character(*), intent(in) :: likelihood
    real(c_double), intent(in) :: predictors(:, :), response(:)
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_extent('size(predictors, 1)', size(predictors, 1, kind=c_size_t), &
        size(response, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_model_from_arrays(to_c(likelihood), &
        transpose(predictors), response, size(response, kind=c_size_t), &
        size(predictors, 2, kind=c_size_t), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> `callback` must be a target that lasts as long as the model or its estimators are used.
  subroutine model_from_callback(self, callback, dim, options, status)
    class(cuelbo_model), intent(inout) :: self
    class(cuelbo_callback), intent(inout), target :: callback
    integer, intent(in) :: dim
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    callback%link_to_self%object => callback
    outcome = c_model_from_callback(c_funloc(forward_draws), c_loc(callback%link_to_self), &
        int(dim, c_size_t), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> A model for each data set. Each of `sets` gives one its own name, observations or start.
  subroutine cuelbo_models_from_callback(callback, dim, models, options, sets, status)
    class(cuelbo_callback), intent(inout), target :: callback
    integer, intent(in) :: dim
    type(cuelbo_model), intent(inout) :: models(:)
    type(cuelbo_options), intent(in), optional :: options, sets(:)
    integer, intent(out), optional :: status
    type(c_ptr), allocatable :: described(:), made(:)
    integer(c_int) :: outcome
    allocate (described(size(models)), made(size(models)))
    described(:) = c_null_ptr
    outcome = cuelbo_ok
    if (present(sets)) then
      outcome = require_extent('size(sets)', size(sets, kind=c_size_t), size(models, kind=c_size_t))
      if (outcome == cuelbo_ok) described(:) = sets%handle
    end if
    callback%link_to_self%object => callback
    if (outcome == cuelbo_ok) outcome = c_models_from_callback(c_funloc(forward_draws), &
        c_loc(callback%link_to_self), int(dim, c_size_t), handle_of(options), described, &
        size(models, kind=c_size_t), made)
    call adopt_models(models, made, outcome, status)
  end subroutine

  subroutine model_describe(self, result, status)
    class(cuelbo_model), intent(in) :: self
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_model_describe(self%handle, made)
    call adopt(result, made, outcome, status)
  end subroutine

  integer function model_dim(self, status)
    class(cuelbo_model), intent(in) :: self
    integer, intent(out), optional :: status
    integer(c_size_t) :: dim, reported
    dim = 0
    call check(c_model_sizes(self%handle, dim, reported), status)
    model_dim = int(dim)
  end function

  function model_constrain(self, draws, status) result(values)
    class(cuelbo_model), intent(in) :: self
    real(c_double), intent(in) :: draws(:, :)
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:, :)
    integer(c_size_t) :: dim, reported
    integer(c_int) :: outcome
    reported = 0
    outcome = c_model_sizes(self%handle, dim, reported)
    allocate (values(reported, size(draws, 2)))
    if (outcome == cuelbo_ok) outcome = require_extent('size(draws, 1)', &
        size(draws, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_model_constrain(self%handle, draws, &
        size(draws, 2, kind=c_size_t), values, size(values, kind=c_size_t))
    call check(outcome, status)
  end function

  subroutine cuelbo_check_gradient(context, model, z, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    real(c_double), intent(in) :: z(:)
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_check_gradient(context%handle, model%handle, z, size(z, kind=c_size_t), &
        handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine
