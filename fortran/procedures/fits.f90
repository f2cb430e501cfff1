  ! ---- Fits ----

  subroutine cuelbo_fit(context, model, fit, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_result), intent(inout) :: fit
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit(context%handle, model%handle, handle_of(options), made)
    call adopt(fit, made, outcome, status)
  end subroutine

  subroutine fit_posterior(self, name, mean, sd, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(out) :: mean, sd
    integer, intent(out), optional :: status
    call check(c_fit_posterior(self%handle, to_c(name), mean, sd), status)
  end subroutine

  subroutine fit_approximation(self, q, status)
    class(cuelbo_result), intent(in) :: self
    type(cuelbo_approximation), intent(inout) :: q
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit_approximation(self%handle, made)
    call adopt(q, made, outcome, status)
  end subroutine

  subroutine fit_save(self, path, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    call check(c_fit_save(self%handle, to_c(path)), status)
  end subroutine

  subroutine fit_load(self, path, status)
    class(cuelbo_result), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit_load(to_c(path), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine fit_draws(self, draws, options, status)
    class(cuelbo_result), intent(in) :: self
    type(cuelbo_result), intent(inout) :: draws
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit_draws(self%handle, handle_of(options), made)
    call adopt(draws, made, outcome, status)
  end subroutine

  subroutine cuelbo_predict(context, fit, table, predictions, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_result), intent(in) :: fit
    type(cuelbo_table), intent(in) :: table
    type(cuelbo_result), intent(inout) :: predictions
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_predict(context%handle, fit%handle, table%handle, handle_of(options), made)
    call adopt(predictions, made, outcome, status)
  end subroutine

  subroutine cuelbo_compare(context, models, comparison, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: models(:)
    type(cuelbo_result), intent(inout) :: comparison
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    type(c_ptr) :: handles(size(models))
    handles = models%handle
    outcome = c_compare(context%handle, handles, size(models, kind=c_size_t), handle_of(options), &
        made)
    call adopt(comparison, made, outcome, status)
  end subroutine

  subroutine comparison_fit(self, index, fit, status)
    class(cuelbo_result), intent(in) :: self
    integer, intent(in) :: index
    type(cuelbo_result), intent(inout) :: fit
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_index(self, 'models.rank', index)
    if (outcome == cuelbo_ok) outcome = c_comparison_fit(self%handle, int(index - 1, c_size_t), &
        made)
    call adopt(fit, made, outcome, status)
  end subroutine
