  ! ---- Contexts and tables ----

  subroutine context_create(self, options, status)
    class(cuelbo_context), intent(inout) :: self
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_context_create(handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine context_describe(self, result, status)
    class(cuelbo_context), intent(in) :: self
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_context_describe(self%handle, made)
    call adopt(result, made, outcome, status)
  end subroutine

  type(c_ptr) function context_stream(self, status) result(stream)
    class(cuelbo_context), intent(in) :: self
    integer, intent(out), optional :: status
    stream = c_null_ptr
    call check(c_context_stream(self%handle, stream), status)
  end function

  subroutine table_read(self, path, status, encoding)
    class(cuelbo_table), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    character(*), intent(in), optional :: encoding
    type(c_ptr) :: made
    integer(c_int) :: outcome
    if (present(encoding)) then
      outcome = c_table_read_encoded(to_c(path), to_c(encoding), made)
    else
      outcome = c_table_read(to_c(path), made)
    end if
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine table_add(self, name, values, status)
    class(cuelbo_table), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: values(:)
    integer, intent(out), optional :: status
    integer(c_int) :: outcome
    outcome = cuelbo_ok
    if (.not. c_associated(self%handle)) outcome = c_table_create(self%handle)
    if (outcome == cuelbo_ok) outcome = c_table_add_numbers(self%handle, to_c(name), values, &
        size(values, kind=c_size_t))
    call check(outcome, status)
  end subroutine

  !> The result's 'levels' are the texts of a column, in the order that a builder numbers them.
  subroutine table_levels(self, name, result, status)
    class(cuelbo_table), intent(in) :: self
    character(*), intent(in) :: name
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_table_levels(self%handle, to_c(name), made)
    call adopt(result, made, outcome, status)
  end subroutine
