  ! ---- Options ----

  !> Makes the handle on first use. If that fails it stays null, which the setter then reports.
  type(c_ptr) function opened(options)
    class(cuelbo_options), intent(inout) :: options
    integer :: ignored
    if (.not. c_associated(options%handle)) call check(c_options_create(options%handle), ignored)
    opened = options%handle
  end function

  subroutine set_text(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    character(*), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_options_set_text(opened(self), to_c(name), to_c(value)), status)
  end subroutine

  subroutine set_integer(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: value
    integer, intent(out), optional :: status
    call self%set(name, int(value, c_int64_t), status)
  end subroutine

  subroutine set_long(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_options_set_integer(opened(self), to_c(name), value), status)
  end subroutine

  subroutine set_flag(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    logical, intent(in) :: value
    integer, intent(out), optional :: status
    call self%set(name, merge(1, 0, value), status)
  end subroutine

  subroutine set_number(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_options_set_number(opened(self), to_c(name), value), status)
  end subroutine

  subroutine set_numbers(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value(:)
    integer, intent(out), optional :: status
    call check(c_options_set_numbers(opened(self), to_c(name), value, &
        size(value, kind=c_size_t)), status)
  end subroutine

  subroutine set_texts(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    character(*), intent(in) :: value(:)
    integer, intent(out), optional :: status
    type(c_texts), target :: packed
    call pack_texts(value, packed)
    call check(c_options_set_texts(opened(self), to_c(name), packed%addresses, &
        size(value, kind=c_size_t)), status)
  end subroutine

  subroutine set_approximation(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    type(cuelbo_approximation), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_options_set_approximation(opened(self), to_c(name), value%handle), status)
  end subroutine

  subroutine set_table(self, name, value, status)
    class(cuelbo_options), intent(inout) :: self
    character(*), intent(in) :: name
    type(cuelbo_table), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_options_set_table(opened(self), to_c(name), value%handle), status)
  end subroutine

  subroutine set_stream(self, stream, status)
    class(cuelbo_options), intent(inout) :: self
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: status
    call check(c_options_set_stream(opened(self), stream), status)
  end subroutine

  !> The functions are bind(c), with the arguments that cuelbo.h gives them.
  subroutine set_allocator(self, allocate, release, user, status)
    class(cuelbo_options), intent(inout) :: self
    type(c_funptr), intent(in) :: allocate, release
    type(c_ptr), intent(in) :: user
    integer, intent(out), optional :: status
    call check(c_options_set_allocator(opened(self), allocate, release, user), status)
  end subroutine

  !> `progress` must be a target that outlives the context.
  subroutine set_progress(self, progress, status)
    class(cuelbo_options), intent(inout) :: self
    class(cuelbo_progress), intent(inout), target :: progress
    integer, intent(out), optional :: status
    progress%link_to_self%object => progress
    call check(c_options_set_progress(opened(self), c_funloc(forward_progress), &
        c_loc(progress%link_to_self)), status)
  end subroutine
