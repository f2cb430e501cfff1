  ! ---- Calls from C ----

  recursive integer(c_int) function forward_progress(task, done, total, user) bind(c, name='')
    type(c_ptr), value :: task, user
    integer(c_int64_t), value :: done, total
    type(link), pointer :: linked
    character(:), allocatable :: text
    call c_f_pointer(user, linked)
    call from_c(task, text)
    forward_progress = 0
    select type (progress => linked%object)
    class is (cuelbo_progress)
      forward_progress = progress%report(text, done, total)
    end select
  end function

  recursive integer(c_int) function forward_draws(draws, user) bind(c, name='')
    type(cuelbo_draws), intent(in) :: draws
    type(c_ptr), value :: user
    type(link), pointer :: linked
    call c_f_pointer(user, linked)
    forward_draws = 0
    select type (callback => linked%object)
    class is (cuelbo_callback)
      forward_draws = callback%evaluate_draws(draws)
    end select
  end function

  recursive integer function evaluate_as_arrays(self, draws) result(code)
    class(cuelbo_density), intent(inout) :: self
    type(cuelbo_draws), intent(in) :: draws
    real(c_double), pointer :: z(:, :), log_density(:), gradient(:, :)
    call point_at(draws, z, log_density, gradient)
    code = self%evaluate(z, log_density, gradient)
  end function

  recursive integer function evaluate_sets_as_arrays(self, draws) result(code)
    class(cuelbo_densities), intent(inout) :: self
    type(cuelbo_draws), intent(in) :: draws
    real(c_double), pointer :: z(:, :), log_density(:), gradient(:, :)
    integer(c_int64_t), pointer :: from_zero(:)
    integer, allocatable :: sets(:)
    allocate (sets(draws%count), source=1)
    if (c_associated(draws%sets)) then
      call c_f_pointer(draws%sets, from_zero, [draws%count])
      sets(:) = int(from_zero) + 1
    end if
    call point_at(draws, z, log_density, gradient)
    code = self%evaluate(sets, z, log_density, gradient)
  end function

  !> A gradient that is not needed is null, which as an optional argument is absent.
  recursive subroutine point_at(draws, z, log_density, gradient)
    type(cuelbo_draws), intent(in) :: draws
    real(c_double), pointer, intent(out) :: z(:, :), log_density(:), gradient(:, :)
    call c_f_pointer(draws%z, z, [draws%dim, draws%count])
    call c_f_pointer(draws%log_density, log_density, [draws%count])
    gradient => null()
    if (c_associated(draws%gradient)) &
        call c_f_pointer(draws%gradient, gradient, [draws%dim, draws%count])
  end subroutine
