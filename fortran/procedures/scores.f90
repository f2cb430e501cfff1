  ! ---- Anomaly scores ----

  subroutine score_table(context, fit, table, scores, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_result), intent(in) :: fit
    type(cuelbo_table), intent(in) :: table
    type(cuelbo_result), intent(inout) :: scores
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_score(context%handle, fit%handle, table%handle, handle_of(options), made)
    call adopt(scores, made, outcome, status)
  end subroutine

  subroutine score_file(context, fit, path, scores, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_result), intent(in) :: fit
    character(*), intent(in) :: path
    type(cuelbo_result), intent(inout) :: scores
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_score_file(context%handle, fit%handle, to_c(path), handle_of(options), made)
    call adopt(scores, made, outcome, status)
  end subroutine
