  ! ---- Recurrences ----

  !> The state before each step. `step` is called once, and sees a vector for each number of the
  !> state. It gets `given` too, so that it needs no variables of its host.
  recursive function builder_scan(self, start, steps, step, given) result(states)
    class(cuelbo_builder), intent(in) :: self
    type(cuelbo_value), intent(in) :: start(:)
    integer, intent(in) :: steps
    procedure(cuelbo_step) :: step
    type(cuelbo_value), intent(in), optional :: given(:)
    type(cuelbo_value) :: states(size(start))
    type(recurrence), target :: own
    type(c_ptr) :: handles(size(start))
    own%step => step
    allocate (own%given(0))
    if (present(given)) own%given = given
    handles = start%handle
    if (c_scan(self%handle, handles, size(start, kind=c_size_t), int(steps, c_size_t), &
        c_funloc(forward_step), c_loc(own)) /= 0) handles = c_null_ptr
    states%handle = handles
  end function

  recursive integer(c_int) function forward_step(handles, count, user) bind(c, name='')
    type(c_ptr), value :: user
    integer(c_size_t), value :: count
    type(c_ptr), intent(inout) :: handles(count)
    type(recurrence), pointer :: own
    type(cuelbo_value) :: state(count)
    call c_f_pointer(user, own)
    state%handle = handles
    call own%step(state, own%given)
    handles = state%handle
    forward_step = 0
  end function
