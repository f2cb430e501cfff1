  ! ---- Sweeps ----

  subroutine sweep_call(context, table, model_call, sweep, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: model_call
    type(cuelbo_result), intent(inout) :: sweep
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_sweep(context%handle, table%handle, to_c(model_call), handle_of(options), made)
    call adopt(sweep, made, outcome, status)
  end subroutine

  subroutine sweep_calls(context, table, calls, sweep, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: calls(:)
    type(cuelbo_result), intent(inout) :: sweep
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    type(c_texts), target :: packed
    call pack_texts(calls, packed)
    outcome = c_sweep_calls(context%handle, table%handle, packed%addresses, &
        size(calls, kind=c_size_t), handle_of(options), made)
    call adopt(sweep, made, outcome, status)
  end subroutine

  subroutine sweep_models(context, models, sweep, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: models(:)
    type(cuelbo_result), intent(inout) :: sweep
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    type(c_ptr) :: handles(size(models))
    handles = models%handle
    outcome = c_sweep_models(context%handle, handles, size(models, kind=c_size_t), &
        handle_of(options), made)
    call adopt(sweep, made, outcome, status)
  end subroutine

  !> Each model's 'group' is its name, or else its index.
  subroutine sweep_each(context, series, count, sweep, options, names, status)
    type(cuelbo_context), intent(inout) :: context
    class(cuelbo_series), intent(inout), target :: series
    integer, intent(in) :: count
    type(cuelbo_result), intent(inout) :: sweep
    type(cuelbo_options), intent(in), optional :: options
    character(*), intent(in), optional :: names(:)
    integer, intent(out), optional :: status
    type(link), target :: linked
    type(c_texts), target :: packed
    character(range(count) + 1), allocatable :: indices(:)
    type(c_ptr) :: made
    integer(c_int) :: outcome
    integer :: i
    if (present(names)) then
      call pack_texts(names, packed)
    else
      ! C would count from 0.
      allocate (indices(count))
      if (count > 0) write (indices, '(i0)') (i, i=1, count)
      call pack_texts(indices, packed)
    end if
    linked%object => series
    outcome = require_extent('size(names)', size(packed%addresses, kind=c_size_t), &
        int(max(count, 0), c_size_t))
    if (outcome == cuelbo_ok) outcome = c_sweep_each(context%handle, c_funloc(forward_build), &
        c_loc(linked), packed%addresses, size(packed%addresses, kind=c_size_t), &
        handle_of(options), made)
    call adopt(sweep, made, outcome, status)
  end subroutine

  recursive integer(c_int) function forward_build(index, made, user) bind(c, name='')
    integer(c_size_t), value :: index
    type(c_ptr), intent(out) :: made
    type(c_ptr), value :: user
    type(link), pointer :: linked
    type(cuelbo_model) :: model
    call c_f_pointer(user, linked)
    forward_build = 0
    select type (series => linked%object)
    class is (cuelbo_series)
      forward_build = series%build(int(index) + 1, model)
    end select
    made = model%handle
  end function

  !> `cluster` must be a target that outlives the options. Ranks start at 0, as in MPI.
  subroutine set_cluster(self, cluster, rank, ranks, status)
    class(cuelbo_options), intent(inout) :: self
    class(cuelbo_cluster), intent(inout), target :: cluster
    integer, intent(in) :: rank, ranks
    integer, intent(out), optional :: status
    cluster%link_to_self%object => cluster
    cluster%size = ranks
    call check(c_options_set_cluster(opened(self), int(rank, c_int), int(ranks, c_int), &
        c_funloc(forward_gather), c_loc(cluster%link_to_self)), status)
  end subroutine

  recursive integer(c_int) function forward_gather(own, bytes, all, user) bind(c, name='')
    type(c_ptr), value :: own, all, user
    integer(c_int), value :: bytes
    type(link), pointer :: linked
    integer(c_int8_t), pointer, contiguous :: sent(:), received(:, :)
    call c_f_pointer(user, linked)
    forward_gather = 0
    select type (cluster => linked%object)
    class is (cuelbo_cluster)
      call c_f_pointer(own, sent, [bytes])
      call c_f_pointer(all, received, [int(bytes), cluster%size])
      forward_gather = cluster%gather(sent, received)
    end select
  end function
