  ! ---- Results ----

  !> C would word this refusal with indices that start at 0.
  integer(c_int) function require_index(self, key, index) result(outcome)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(in) :: index
    integer(c_size_t) :: count
    character(len(key) + 80) :: message
    outcome = c_result_count(self%handle, to_c(key), count)
    if (outcome /= cuelbo_ok) return
    if (index >= 1 .and. index <= count) return
    write (message, '("index ", i0, " is out of range: ''", a, "'' has ", i0, " elements")') &
        index, trim(key), count
    outcome = c_refuse(to_c(message))
  end function

  integer function result_count(self, key, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(out), optional :: status
    integer(c_size_t) :: count
    count = 0
    call check(c_result_count(self%handle, to_c(key), count), status)
    result_count = int(count)
  end function

  real(c_double) function result_number(self, key, status) result(value)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(out), optional :: status
    value = 0
    call check(c_result_number(self%handle, to_c(key), value), status)
  end function

  logical function result_flag(self, key, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(out), optional :: status
    result_flag = self%number(key, status) > 0
  end function

  function result_numbers(self, key, status) result(values)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:)
    allocate (values(self%count(key, status)))
    call check(c_result_numbers(self%handle, to_c(key), values, size(values, kind=c_size_t)), &
        status)
  end function

  function result_text(self, key, index, status) result(text)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: key
    integer, intent(in), optional :: index
    integer, intent(out), optional :: status
    character(:), allocatable :: text
    type(c_ptr) :: address
    integer(c_int) :: outcome
    integer :: chosen
    chosen = 1
    if (present(index)) chosen = index
    address = c_null_ptr
    outcome = require_index(self, key, chosen)
    if (outcome == cuelbo_ok) outcome = c_result_text(self%handle, to_c(key), &
        int(chosen - 1, c_size_t), address)
    call check(outcome, status)
    call from_c(address, text)
  end function

  function result_json(self, status) result(text)
    class(cuelbo_result), intent(in) :: self
    integer, intent(out), optional :: status
    character(:), allocatable :: text
    type(c_ptr) :: address
    address = c_null_ptr
    call check(c_result_json(self%handle, address), status)
    call from_c(address, text)
  end function
