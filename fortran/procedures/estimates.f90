  ! ---- Estimates ----

  subroutine cuelbo_estimate(context, model, q, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: q
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_estimate(context%handle, model%handle, q%handle, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine cuelbo_variance(context, model, q, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: q
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_variance(context%handle, model%handle, q%handle, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine reduce_array(context, log_weights, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    real(c_double), intent(in), contiguous, target :: log_weights(:)
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    if (size(log_weights) > 0) address = c_loc(log_weights(1))
    call reduce_at_address(context, address, size(log_weights, kind=c_size_t), result, options, &
        status)
  end subroutine

  subroutine reduce_at_address(context, log_weights, count, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(c_ptr), intent(in) :: log_weights
    integer(c_size_t), intent(in) :: count
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_weights(context%handle, log_weights, count, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine estimator_create(self, context, model, like, options, status)
    class(cuelbo_estimator), intent(inout) :: self
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: like
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_estimator_create(context%handle, model%handle, like%handle, handle_of(options), &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> Takes addresses on the context's device: a cuelbo_device_estimate, and `capacity` numbers.
  subroutine estimator_enqueue(self, q, estimate, gradient, capacity, status)
    class(cuelbo_estimator), intent(inout) :: self
    type(cuelbo_approximation), intent(in) :: q
    type(c_ptr), intent(in) :: estimate, gradient
    integer, intent(in) :: capacity
    integer, intent(out), optional :: status
    call check(c_estimator_enqueue(self%handle, q%handle, estimate, gradient, &
        int(max(capacity, 0), c_size_t)), status)
  end subroutine
