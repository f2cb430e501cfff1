  ! ---- Builders ----

  subroutine builder_create(self, name, status)
    class(cuelbo_builder), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_builder_create(to_c(name), made)
    call check(outcome, status)
    if (outcome /= 0) return
    call self%destroy()
    self%handle = made
  end subroutine

  impure elemental subroutine builder_destroy(self)
    class(cuelbo_builder), intent(inout) :: self
    call c_builder_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  !> For where only a value will do, as in an array of values.
  type(cuelbo_value) function builder_number(self, number) result(made)
    class(cuelbo_builder), intent(in) :: self
    class(*), intent(in) :: number
    made%handle = handle_in(self%handle, operand_of(number))
  end function

  type(cuelbo_value) function data_of_reals(self, name, values) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: values(:)
    made%handle = c_data(self%handle, to_c(name), values, size(values, kind=c_size_t))
  end function

  type(cuelbo_value) function data_of_integers(self, name, values) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: values(:)
    made = self%data(name, real(values, c_double))
  end function

  !> Text becomes the number of its level from 0, as a response needs. Yes and true are always 1.
  type(cuelbo_value) function builder_column(self, table, name) result(made)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: name
    made%handle = c_column(self%handle, cuelbo_detail_handle(table), to_c(name))
  end function

  integer(c_size_t) function size_or_one(size)
    integer, intent(in), optional :: size
    size_or_one = 1
    if (present(size)) size_or_one = size
  end function

  type(cuelbo_value) function builder_real(self, name, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: size
    made%handle = c_unknown(self%handle, to_c('real'), to_c(name), size_or_one(size))
  end function

  type(cuelbo_value) function builder_positive(self, name, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in), optional :: size
    made%handle = c_unknown(self%handle, to_c('positive'), to_c(name), size_or_one(size))
  end function

  type(cuelbo_value) function builder_simplex(self, name, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: size
    made%handle = c_unknown(self%handle, to_c('simplex'), to_c(name), size_or_one(size))
  end function

  type(cuelbo_value) function builder_ordered(self, name, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: size
    made%handle = c_unknown(self%handle, to_c('ordered'), to_c(name), size_or_one(size))
  end function

  type(cuelbo_value) function builder_correlation_root(self, name, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: size
    made%handle = c_unknown(self%handle, to_c('correlation_root'), to_c(name), size_or_one(size))
  end function

  type(cuelbo_value) function builder_interval(self, name, low, high, size) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: low, high
    integer, intent(in), optional :: size
    made%handle = c_interval(self%handle, to_c(name), low, high, size_or_one(size))
  end function

  type(cuelbo_value) function builder_tuned(self, name, start) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: start(:)
    made%handle = c_tuned(self%handle, to_c(name), start, size(start, kind=c_size_t), 0_c_int)
  end function

  type(cuelbo_value) function builder_tuned_positive(self, name, start) result(made)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in) :: start(:)
    made%handle = c_tuned(self%handle, to_c(name), start, size(start, kind=c_size_t), 1_c_int)
  end function

  subroutine prior_distribution(self, x, distribution, status)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_value), intent(in) :: x
    type(cuelbo_distribution), intent(in) :: distribution
    integer, intent(out), optional :: status
    call check(c_prior(self%handle, x%handle, follow(distribution, self%handle)), status)
  end subroutine

  subroutine prior_term(self, log_density, status)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_value), intent(in) :: log_density
    integer, intent(out), optional :: status
    call check(c_prior_term(self%handle, log_density%handle), status)
  end subroutine

  subroutine observe_distribution(self, y, distribution, status)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_value), intent(in) :: y
    type(cuelbo_distribution), intent(in) :: distribution
    integer, intent(out), optional :: status
    call check(c_observe(self%handle, y%handle, follow(distribution, self%handle)), status)
  end subroutine

  subroutine observe_term(self, y, log_density, discrete, status)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_value), intent(in) :: y, log_density
    logical, intent(in), optional :: discrete
    integer, intent(out), optional :: status
    integer(c_int) :: is_mass
    is_mass = 0
    if (present(discrete)) is_mass = merge(1, 0, discrete)
    call check(c_observe_term(self%handle, y%handle, log_density%handle, is_mass), status)
  end subroutine

  subroutine builder_report(self, name, value, status)
    class(cuelbo_builder), intent(in) :: self
    character(*), intent(in) :: name
    type(cuelbo_value), intent(in) :: value
    integer, intent(out), optional :: status
    call check(c_report(self%handle, to_c(name), value%handle), status)
  end subroutine

  subroutine builder_build(self, model, status)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_model), intent(inout) :: model
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_builder_build(self%handle, made)
    call cuelbo_detail_adopt(model, made, outcome, status)
  end subroutine
