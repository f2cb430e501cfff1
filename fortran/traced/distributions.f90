  ! ---- Distributions ----

  !> The function of this name, of the distributions `first`, the operands, and then those `last`.
  type(cuelbo_distribution) function recipe_for(name, operands, first, last) result(made)
    character(*), intent(in) :: name
    type(operand), intent(in) :: operands(:)
    type(cuelbo_distribution), intent(in), optional :: first, last(:)
    integer :: i, count
    allocate (made%recipe(0))
    count = size(operands)
    if (present(first)) call include(first)
    call append([(instruction(pushed=operands(i)), i=1, size(operands))])
    if (present(last)) then
      do i = 1, size(last)
        call include(last(i))
      end do
    end if
    call append([instruction(applies, name=name, count=count)])
  contains
    subroutine append(more)
      type(instruction), intent(in) :: more(:)
      type(instruction), allocatable :: longer(:)
      allocate (longer(size(made%recipe) + size(more)))
      longer(:) = [made%recipe, more]
      call move_alloc(longer, made%recipe)
    end subroutine
    subroutine include(part)
      type(cuelbo_distribution), intent(in) :: part
      count = count + 1
      if (allocated(part%recipe)) then
        call append(part%recipe)
      else
        call append([instruction()])
      end if
    end subroutine
  end function

  !> Makes the distribution in this builder.
  type(c_ptr) function follow(distribution, builder) result(handle)
    class(cuelbo_distribution), intent(in) :: distribution
    type(c_ptr), intent(in) :: builder
    type(c_ptr), allocatable :: stack(:)
    type(c_ptr) :: trials
    integer :: i, top, extras
    handle = c_null_ptr
    if (.not. allocated(distribution%recipe)) return
    allocate (stack(size(distribution%recipe)))
    top = 0
    do i = 1, size(distribution%recipe)
      associate (step => distribution%recipe(i))
        top = top - step%count + 1
        select case (step%action)
        case (pushes)
          handle = handle_in(builder, step%pushed)
        case (applies)
          handle = c_apply(builder, to_c(step%name), stack(top:), int(step%count, c_size_t))
        case (makes_likelihood)
          extras = step%count - merge(2, 1, step%has_trials)
          trials = c_null_ptr
          ! To C, null trials would mean none. Joining one value changes nothing, but refuses null.
          if (step%has_trials) &
              trials = c_apply(builder, to_c('join'), stack(top + extras + 1:), 1_c_size_t)
          handle = c_likelihood(builder, to_c(step%name), stack(top), stack(top + 1:), &
              int(extras, c_size_t), trials)
        end select
        stack(top) = handle
      end associate
    end do
  end function

  type(cuelbo_value) function log_density(self, x) result(made)
    class(cuelbo_distribution), intent(in) :: self
    type(cuelbo_value), intent(in) :: x
    made = apply('log_density', [operand(follow(self, c_builder_of(x%handle))), operand_of(x)])
  end function

  !> Infinity, for a limit that only some rows have.
  real(c_double) function no_limit()
    no_limit = ieee_value(1.0_c_double, ieee_positive_inf)
  end function

  function limits(low, high)
    class(*), intent(in), optional :: low, high
    type(operand) :: limits(2)
    limits = number_operand([-no_limit(), no_limit()])
    if (present(low)) limits(1) = operand_of(low)
    if (present(high)) limits(2) = operand_of(high)
  end function

  type(cuelbo_distribution) function truncated(whole, low, high)
    type(cuelbo_distribution), intent(in) :: whole
    class(*), intent(in), optional :: low, high
    truncated = recipe_for('truncated', limits(low, high), first=whole)
  end function

  type(cuelbo_distribution) function censored(whole, low, high)
    type(cuelbo_distribution), intent(in) :: whole
    class(*), intent(in), optional :: low, high
    censored = recipe_for('censored', limits(low, high), first=whole)
  end function

  type(cuelbo_distribution) function mixture_by_vector(weights, parts) result(made)
    type(cuelbo_value), intent(in) :: weights
    type(cuelbo_distribution), intent(in) :: parts(:)
    made = recipe_for('mixture', [operand_of(weights)], last=parts)
  end function

  type(cuelbo_distribution) function mixture_by_values(weights, parts) result(made)
    type(cuelbo_value), intent(in) :: weights(:)
    type(cuelbo_distribution), intent(in) :: parts(:)
    made = recipe_for('mixture', value_operand(weights), last=parts)
  end function

  type(cuelbo_distribution) function mixture_by_reals(weights, parts) result(made)
    real(c_double), intent(in) :: weights(:)
    type(cuelbo_distribution), intent(in) :: parts(:)
    made = recipe_for('mixture', number_operand(weights), last=parts)
  end function

  type(cuelbo_distribution) function normal_about(means, root, sds) result(made)
    type(operand), intent(in) :: means(:)
    type(cuelbo_value), intent(in) :: root
    class(*), intent(in), optional :: sds
    type(operand) :: scales
    scales = operand_of(1)
    if (present(sds)) scales = operand_of(sds)
    made = recipe_for('multivariate_normal', [means, operand_of(root), scales])
  end function

  type(cuelbo_distribution) function normal_about_values(means, root, sds) result(made)
    type(cuelbo_value), intent(in) :: means(:), root
    class(*), intent(in), optional :: sds
    made = normal_about(value_operand(means), root, sds)
  end function

  type(cuelbo_distribution) function normal_about_reals(means, root, sds) result(made)
    real(c_double), intent(in) :: means(:)
    type(cuelbo_value), intent(in) :: root
    class(*), intent(in), optional :: sds
    made = normal_about(number_operand(means), root, sds)
  end function

  !> That of a regression, given its linear predictor and any other parameter.
  type(cuelbo_distribution) function likelihood(name, predictor, extra, trials) result(made)
    character(*), intent(in) :: name
    class(*), intent(in) :: predictor
    class(*), intent(in), optional :: extra, trials
    type(operand) :: operands(3)
    operands(1) = operand_of(predictor)
    if (present(extra)) operands(2) = operand_of(extra)
    if (present(trials)) operands(3) = operand_of(trials)
    made = recipe_for(name, pack(operands, [.true., present(extra), present(trials)]))
    made%recipe(size(made%recipe))%action = makes_likelihood
    made%recipe(size(made%recipe))%has_trials = present(trials)
  end function
