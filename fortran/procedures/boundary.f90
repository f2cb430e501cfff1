  ! ---- Texts, handles and failures ----

  subroutine pack_texts(texts, packed)
    character(*), intent(in) :: texts(:)
    type(c_texts), intent(out), target :: packed
    integer :: i, j
    allocate (packed%letters(len(texts) + 1, size(texts)), packed%addresses(size(texts)))
    packed%letters = c_null_char
    do j = 1, size(texts)
      do i = 1, len_trim(texts(j))
        packed%letters(i, j) = texts(j) (i:i)
      end do
      packed%addresses(j) = c_loc(packed%letters(1, j))
    end do
  end subroutine

  function cuelbo_version() result(text)
    character(:), allocatable :: text
    call from_c(c_version(), text)
  end function

  function cuelbo_last_error() result(text)
    character(:), allocatable :: text
    call from_c(c_last_error(), text)
  end function

  integer function cuelbo_last_callback_code()
    cuelbo_last_callback_code = c_last_callback_code()
  end function

  impure elemental subroutine destroy(self)
    class(owner), intent(inout) :: self
    select type (self)
    class is (cuelbo_options)
      call c_options_destroy(self%handle)
    class is (cuelbo_context)
      call c_context_destroy(self%handle)
    class is (cuelbo_table)
      call c_table_destroy(self%handle)
    class is (cuelbo_model)
      call c_model_destroy(self%handle)
    class is (cuelbo_approximation)
      call c_approximation_destroy(self%handle)
    class is (cuelbo_estimator)
      call c_estimator_destroy(self%handle)
    class is (cuelbo_result)
      call c_result_destroy(self%handle)
    end select
    self%handle = c_null_ptr
  end subroutine

  subroutine adopt(self, handle, outcome, status)
    class(owner), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: status
    call check(outcome, status)
    if (outcome /= cuelbo_ok) return
    call self%destroy()
    self%handle = handle
  end subroutine

  type(c_ptr) function handle_of_table(table)
    type(cuelbo_table), intent(in) :: table
    handle_of_table = table%handle
  end function

  type(c_ptr) function handle_of(options)
    type(cuelbo_options), intent(in), optional :: options
    handle_of = c_null_ptr
    if (present(options)) handle_of = options%handle
  end function
