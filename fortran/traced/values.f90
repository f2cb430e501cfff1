  ! ---- Values ----

  !> Anything but a value or a number is left null, which the builder refuses.
  type(operand) function operand_of(x) result(made)
    class(*), intent(in) :: x
    made = operand()
    select type (x)
    class is (cuelbo_value)
      made%handle = x%handle
    type is (real(c_double))
      made = number_operand(x)
    type is (real(c_float))
      made = number_operand(real(x, c_double))
    type is (integer(c_int32_t))
      made = number_operand(real(x, c_double))
    type is (integer(c_int64_t))
      made = number_operand(real(x, c_double))
    end select
  end function

  type(operand) elemental function number_operand(x)
    real(c_double), intent(in) :: x
    number_operand = operand(c_null_ptr, .true., x)
  end function

  type(operand) elemental function value_operand(x)
    type(cuelbo_value), intent(in) :: x
    value_operand = operand(x%handle)
  end function

  type(c_ptr) function handle_in(builder, x) result(handle)
    type(c_ptr), intent(in) :: builder
    type(operand), intent(in) :: x
    handle = x%handle
    if (x%is_number) handle = c_number(builder, x%number)
  end function

  !> Uses the first builder among the operands. On failure it passes on an operand, so that a
  !> builder that meets it repeats its own failure, or refuses it as foreign.
  type(cuelbo_value) function apply(name, operands) result(made)
    character(*), intent(in) :: name
    type(operand), intent(in) :: operands(:)
    type(c_ptr) :: builder, applied, handles(size(operands))
    integer :: i
    made%handle = c_null_ptr
    builder = c_null_ptr
    do i = 1, size(operands)
      if (.not. c_associated(operands(i)%handle)) cycle
      made%handle = operands(i)%handle
      builder = c_builder_of(made%handle)
      if (c_associated(builder)) exit
    end do
    if (.not. c_associated(builder)) return
    do i = 1, size(operands)
      handles(i) = handle_in(builder, operands(i))
    end do
    applied = c_apply(builder, to_c(name), handles, size(handles, kind=c_size_t))
    if (c_associated(applied)) made%handle = applied
  end function

  !> It is 0 for a value that failed, or whose builder has.
  integer function value_size(self)
    class(cuelbo_value), intent(in) :: self
    integer(c_size_t) :: count
    value_size = 0
    if (c_value_size(c_builder_of(self%handle), self%handle, count) == 0) value_size = int(count)
  end function

  !> One element for an integer, or one for each element of a value that is data. Both count from 1.
  type(cuelbo_value) function value_at(self, index) result(made)
    class(cuelbo_value), intent(in) :: self
    class(*), intent(in) :: index
    type(c_ptr) :: builder
    builder = c_builder_of(self%handle)
    made%handle = self%handle
    if (c_associated(builder)) &
        made%handle = c_element(builder, self%handle, handle_in(builder, operand_of(index)))
  end function

  type(cuelbo_value) function negate(x)
    type(cuelbo_value), intent(in) :: x
    negate = apply('negate', [operand_of(x)])
  end function

  type(cuelbo_value) function where(condition, a, b) result(made)
    type(cuelbo_value), intent(in) :: condition
    class(*), intent(in) :: a, b
    made = apply('where', [operand_of(condition), operand_of(a), operand_of(b)])
  end function

  type(cuelbo_value) function join(parts)
    type(cuelbo_value), intent(in) :: parts(:)
    join = apply('join', value_operand(parts))
  end function

  type(cuelbo_value) function matrix_product(columns, coefficients)
    type(cuelbo_value), intent(in) :: columns(:), coefficients
    matrix_product = apply('product', value_operand([columns, coefficients]))
  end function
