! cuelbo for Fortran 2008: `use cuelbo`. See docs/c-and-fortran.md.
! Both modules are in one file so that a program has a single source to add to its build.

!> The functions of cuelbo.h, as they are. Programs need only the module after this one.
module cuelbo_c_bindings
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    type(c_ptr) function c_last_error() bind(c, name='cuelbo_last_error')
      import
    end function
    integer(c_int) function c_last_callback_code() bind(c, name='cuelbo_last_callback_code')
      import
    end function
    type(c_ptr) function c_version() bind(c, name='cuelbo_version')
      import
    end function
    integer(c_int) function c_options_create(options) bind(c, name='cuelbo_options_create')
      import
      type(c_ptr), intent(inout) :: options
    end function
    subroutine c_options_destroy(options) bind(c, name='cuelbo_options_destroy')
      import
      type(c_ptr), value :: options
    end subroutine
    integer(c_int) function c_options_set_text(options, name, text) &
        bind(c, name='cuelbo_options_set_text')
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    integer(c_int) function c_options_set_integer(options, name, value) &
        bind(c, name='cuelbo_options_set_integer')
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: value
    end function
    integer(c_int) function c_options_set_number(options, name, value) &
        bind(c, name='cuelbo_options_set_number')
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end function
    integer(c_int) function c_options_set_numbers(options, name, values, count) &
        bind(c, name='cuelbo_options_set_numbers')
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_options_set_texts(options, name, texts, count) &
        bind(c, name='cuelbo_options_set_texts')
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(in) :: texts(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_options_set_approximation(options, name, q) &
        bind(c, name='cuelbo_options_set_approximation')
      import
      type(c_ptr), value :: options, q
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_options_set_stream(options, stream) &
        bind(c, name='cuelbo_options_set_stream')
      import
      type(c_ptr), value :: options, stream
    end function
    integer(c_int) function c_options_set_allocator(options, allocate, release, user) &
        bind(c, name='cuelbo_options_set_allocator')
      import
      type(c_ptr), value :: options, user
      type(c_funptr), value :: allocate, release
    end function
    integer(c_int) function c_options_set_progress(options, progress, user) &
        bind(c, name='cuelbo_options_set_progress')
      import
      type(c_ptr), value :: options, user
      type(c_funptr), value :: progress
    end function
    subroutine c_result_destroy(result) bind(c, name='cuelbo_result_destroy')
      import
      type(c_ptr), value :: result
    end subroutine
    integer(c_int) function c_result_count(result, key, count) &
        bind(c, name='cuelbo_result_count')
      import
      type(c_ptr), value :: result
      character(kind=c_char), intent(in) :: key(*)
      integer(c_size_t), intent(inout) :: count
    end function
    integer(c_int) function c_result_number(result, key, value) &
        bind(c, name='cuelbo_result_number')
      import
      type(c_ptr), value :: result
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), intent(inout) :: value
    end function
    integer(c_int) function c_result_numbers(result, key, values, capacity) &
        bind(c, name='cuelbo_result_numbers')
      import
      type(c_ptr), value :: result
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), intent(inout) :: values(*)
      integer(c_size_t), value :: capacity
    end function
    integer(c_int) function c_result_text(result, key, index, text) &
        bind(c, name='cuelbo_result_text')
      import
      type(c_ptr), value :: result
      character(kind=c_char), intent(in) :: key(*)
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: text
    end function
    integer(c_int) function c_result_json(result, json) bind(c, name='cuelbo_result_json')
      import
      type(c_ptr), value :: result
      type(c_ptr), intent(inout) :: json
    end function
    integer(c_int) function c_context_create(options, context) &
        bind(c, name='cuelbo_context_create')
      import
      type(c_ptr), value :: options
      type(c_ptr), intent(inout) :: context
    end function
    subroutine c_context_destroy(context) bind(c, name='cuelbo_context_destroy')
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function c_context_describe(context, result) &
        bind(c, name='cuelbo_context_describe')
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_context_stream(context, stream) &
        bind(c, name='cuelbo_context_stream')
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(inout) :: stream
    end function
    integer(c_int) function c_table_create(table) bind(c, name='cuelbo_table_create')
      import
      type(c_ptr), intent(inout) :: table
    end function
    integer(c_int) function c_table_read(path, table) bind(c, name='cuelbo_table_read')
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(inout) :: table
    end function
    integer(c_int) function c_table_read_encoded(path, encoding, table) &
        bind(c, name='cuelbo_table_read_encoded')
      import
      character(kind=c_char), intent(in) :: path(*), encoding(*)
      type(c_ptr), intent(inout) :: table
    end function
    subroutine c_table_destroy(table) bind(c, name='cuelbo_table_destroy')
      import
      type(c_ptr), value :: table
    end subroutine
    integer(c_int) function c_table_add_numbers(table, name, values, rows) &
        bind(c, name='cuelbo_table_add_numbers')
      import
      type(c_ptr), value :: table
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: rows
    end function
    integer(c_int) function c_model_from_call(table, model_call, options, model) &
        bind(c, name='cuelbo_model_from_call')
      import
      type(c_ptr), value :: table, options
      character(kind=c_char), intent(in) :: model_call(*)
      type(c_ptr), intent(inout) :: model
    end function
    integer(c_int) function c_models_from_calls(table, calls, count, options, models) &
        bind(c, name='cuelbo_models_from_calls')
      import
      type(c_ptr), value :: table, options
      type(c_ptr), intent(in) :: calls(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: models(*)
    end function
    integer(c_int) function c_model_from_arrays(likelihood, predictors, response, rows, columns, &
        options, model) bind(c, name='cuelbo_model_from_arrays')
      import
      character(kind=c_char), intent(in) :: likelihood(*)
      real(c_double), intent(in) :: predictors(*), response(*)
      integer(c_size_t), value :: rows, columns
      type(c_ptr), value :: options
      type(c_ptr), intent(inout) :: model
    end function
    integer(c_int) function c_model_from_callback(evaluate, user, dim, options, model) &
        bind(c, name='cuelbo_model_from_callback')
      import
      type(c_funptr), value :: evaluate
      type(c_ptr), value :: user, options
      integer(c_size_t), value :: dim
      type(c_ptr), intent(inout) :: model
    end function
    subroutine c_model_destroy(model) bind(c, name='cuelbo_model_destroy')
      import
      type(c_ptr), value :: model
    end subroutine
    integer(c_int) function c_model_describe(model, result) bind(c, name='cuelbo_model_describe')
      import
      type(c_ptr), value :: model
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_model_sizes(model, dim, reported) &
        bind(c, name='cuelbo_model_sizes')
      import
      type(c_ptr), value :: model
      integer(c_size_t), intent(inout) :: dim, reported
    end function
    integer(c_int) function c_model_constrain(model, draws, count, values, capacity) &
        bind(c, name='cuelbo_model_constrain')
      import
      type(c_ptr), value :: model
      real(c_double), intent(in) :: draws(*)
      integer(c_size_t), value :: count, capacity
      real(c_double), intent(inout) :: values(*)
    end function
    integer(c_int) function c_check_gradient(context, model, z, dim, options, result) &
        bind(c, name='cuelbo_check_gradient')
      import
      type(c_ptr), value :: context, model, options
      real(c_double), intent(in) :: z(*)
      integer(c_size_t), value :: dim
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_approximation_mean_field(mean, sd, dim, q) &
        bind(c, name='cuelbo_approximation_mean_field')
      import
      real(c_double), intent(in) :: mean(*), sd(*)
      integer(c_size_t), value :: dim
      type(c_ptr), intent(inout) :: q
    end function
    integer(c_int) function c_approximation_full_rank(mean, cholesky, dim, q) &
        bind(c, name='cuelbo_approximation_full_rank')
      import
      real(c_double), intent(in) :: mean(*), cholesky(*)
      integer(c_size_t), value :: dim
      type(c_ptr), intent(inout) :: q
    end function
    integer(c_int) function c_approximation_convert(q, family, size, converted) &
        bind(c, name='cuelbo_approximation_convert')
      import
      type(c_ptr), value :: q
      character(kind=c_char), intent(in) :: family(*)
      integer(c_int), value :: size
      type(c_ptr), intent(inout) :: converted
    end function
    integer(c_int) function c_approximation_with_parameters(q, parameters, count, changed) &
        bind(c, name='cuelbo_approximation_with_parameters')
      import
      type(c_ptr), value :: q
      real(c_double), intent(in) :: parameters(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: changed
    end function
    subroutine c_approximation_destroy(q) bind(c, name='cuelbo_approximation_destroy')
      import
      type(c_ptr), value :: q
    end subroutine
    integer(c_int) function c_approximation_describe(q, result) &
        bind(c, name='cuelbo_approximation_describe')
      import
      type(c_ptr), value :: q
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_approximation_sizes(q, dim, parameters) &
        bind(c, name='cuelbo_approximation_sizes')
      import
      type(c_ptr), value :: q
      integer(c_size_t), intent(inout) :: dim, parameters
    end function
    integer(c_int) function c_approximation_parameters(q, parameters, capacity) &
        bind(c, name='cuelbo_approximation_parameters')
      import
      type(c_ptr), value :: q
      real(c_double), intent(inout) :: parameters(*)
      integer(c_size_t), value :: capacity
    end function
    integer(c_int) function c_approximation_draw(q, count, seed, draws, capacity) &
        bind(c, name='cuelbo_approximation_draw')
      import
      type(c_ptr), value :: q
      integer(c_size_t), value :: count, capacity
      integer(c_int64_t), value :: seed
      real(c_double), intent(inout) :: draws(*)
    end function
    integer(c_int) function c_approximation_log_density(q, points, count, values, capacity) &
        bind(c, name='cuelbo_approximation_log_density')
      import
      type(c_ptr), value :: q
      real(c_double), intent(in) :: points(*)
      integer(c_size_t), value :: count, capacity
      real(c_double), intent(inout) :: values(*)
    end function
    integer(c_int) function c_estimate(context, model, q, options, result) &
        bind(c, name='cuelbo_estimate')
      import
      type(c_ptr), value :: context, model, q, options
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_variance(context, model, q, options, result) &
        bind(c, name='cuelbo_variance')
      import
      type(c_ptr), value :: context, model, q, options
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_weights(context, log_weights, count, options, result) &
        bind(c, name='cuelbo_weights')
      import
      type(c_ptr), value :: context, log_weights, options
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: result
    end function
    integer(c_int) function c_estimator_create(context, model, like, options, estimator) &
        bind(c, name='cuelbo_estimator_create')
      import
      type(c_ptr), value :: context, model, like, options
      type(c_ptr), intent(inout) :: estimator
    end function
    subroutine c_estimator_destroy(estimator) bind(c, name='cuelbo_estimator_destroy')
      import
      type(c_ptr), value :: estimator
    end subroutine
    integer(c_int) function c_estimator_enqueue(estimator, q, estimate, gradient, capacity) &
        bind(c, name='cuelbo_estimator_enqueue')
      import
      type(c_ptr), value :: estimator, q, estimate, gradient
      integer(c_size_t), value :: capacity
    end function
    integer(c_int) function c_fit(context, model, options, fit) bind(c, name='cuelbo_fit')
      import
      type(c_ptr), value :: context, model, options
      type(c_ptr), intent(inout) :: fit
    end function
    integer(c_int) function c_fit_posterior(fit, name, mean, sd) &
        bind(c, name='cuelbo_fit_posterior')
      import
      type(c_ptr), value :: fit
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(inout) :: mean, sd
    end function
    integer(c_int) function c_fit_approximation(fit, q) bind(c, name='cuelbo_fit_approximation')
      import
      type(c_ptr), value :: fit
      type(c_ptr), intent(inout) :: q
    end function
    integer(c_int) function c_fit_save(fit, path) bind(c, name='cuelbo_fit_save')
      import
      type(c_ptr), value :: fit
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function c_fit_load(path, fit) bind(c, name='cuelbo_fit_load')
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(inout) :: fit
    end function
    integer(c_int) function c_compare(context, models, count, options, comparison) &
        bind(c, name='cuelbo_compare')
      import
      type(c_ptr), value :: context, options
      type(c_ptr), intent(in) :: models(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: comparison
    end function
    integer(c_int) function c_comparison_fit(comparison, index, fit) &
        bind(c, name='cuelbo_comparison_fit')
      import
      type(c_ptr), value :: comparison
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: fit
    end function
    integer(c_int) function c_refuse(message) bind(c, name='cuelbo_detail_refuse')
      import
      character(kind=c_char), intent(in) :: message(*)
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface
end module cuelbo_c_bindings

!> Whatever can fail takes an optional `status`. Without it, a failure prints its message and stops
!> the program. Indices start at 1, draws are columns, and trailing blanks in texts are ignored.
!>
!> Each type holds a handle, which `destroy` frees and assignment does not duplicate. A call that
!> fills an object frees what it held before, and leaves it as it was on failure.
module cuelbo
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use cuelbo_c_bindings
  implicit none
  private

  public :: cuelbo_version, cuelbo_last_error, cuelbo_last_callback_code
  public :: cuelbo_models_from_calls, cuelbo_check_gradient, cuelbo_estimate, cuelbo_fit
  public :: cuelbo_compare, cuelbo_variance, cuelbo_weights

  integer, parameter, public :: cuelbo_ok = 0, cuelbo_error = 1, cuelbo_input_error = 2, &
      cuelbo_cancelled = 3, cuelbo_callback_failed = 4, cuelbo_out_of_memory = 5

  type, abstract :: owner
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure, non_overridable :: destroy
  end type

  type, extends(owner), public :: cuelbo_options
  contains
    generic :: set => set_text, set_integer, set_long, set_flag, set_number, set_numbers, &
        set_texts, set_approximation
    procedure :: set_stream, set_allocator, set_progress
    procedure, private :: set_text, set_integer, set_long, set_flag, set_number, set_numbers
    procedure, private :: set_texts, set_approximation
  end type

  type, extends(owner), public :: cuelbo_context
  contains
    procedure :: create => context_create
    procedure :: describe => context_describe
    procedure :: stream => context_stream
  end type

  type, extends(owner), public :: cuelbo_table
  contains
    procedure :: read => table_read
    procedure :: add => table_add
  end type

  type, extends(owner), public :: cuelbo_model
  contains
    procedure :: from_call => model_from_call
    procedure :: from_arrays => model_from_arrays
    procedure :: from_callback => model_from_callback
    procedure :: describe => model_describe
    procedure :: dim => model_dim
    procedure :: constrain => model_constrain
  end type

  type, extends(owner), public :: cuelbo_approximation
  contains
    procedure :: mean_field => q_mean_field
    procedure :: full_rank => q_full_rank
    procedure :: convert => q_convert
    procedure :: describe => q_describe
    procedure :: parameters => q_parameters
    procedure :: set_parameters => q_set_parameters
    procedure :: draw => q_draw
    procedure :: log_density => q_log_density
  end type

  type, extends(owner), public :: cuelbo_estimator
  contains
    procedure :: create => estimator_create
    procedure :: enqueue => estimator_enqueue
  end type

  type, extends(owner), public :: cuelbo_result
  contains
    procedure :: count => result_count
    procedure :: number => result_number
    procedure :: numbers => result_numbers
    procedure :: flag => result_flag
    procedure :: text => result_text
    procedure :: json => result_json
    procedure :: posterior => fit_posterior
    procedure :: approximation => fit_approximation
    procedure :: save => fit_save
    procedure :: load => fit_load
    procedure :: fit => comparison_fit
  end type

  type, bind(c), public :: cuelbo_draws
    integer(c_size_t) :: count, dim
    type(c_ptr) :: z, log_density, gradient, stream
  end type

  type, bind(c), public :: cuelbo_device_estimate
    real(c_double) :: value, standard_error
    integer(c_int64_t) :: reliable
  end type

  ! C cannot hold the address of a polymorphic object, so it holds that of a link inside the object.
  type :: link
    class(*), pointer :: object => null()
  end type

  !> Extend this for a model that takes addresses and a stream, as one on device memory does.
  type, abstract, public :: cuelbo_callback
    type(link), private :: link_to_self
  contains
    procedure(evaluate_draws), deferred :: evaluate_draws
  end type

  !> Extend this for a model that takes Fortran arrays.
  type, extends(cuelbo_callback), abstract, public :: cuelbo_density
  contains
    procedure(evaluate), deferred :: evaluate
    procedure :: evaluate_draws => evaluate_as_arrays
  end type

  !> Extend this to follow or cancel a context's calls.
  type, abstract, public :: cuelbo_progress
    type(link), private :: link_to_self
  contains
    procedure(report), deferred :: report
  end type

  ! Each returns 0 to go on, or a code that stops the library's call.
  abstract interface
    integer function evaluate_draws(self, draws)
      import
      class(cuelbo_callback), intent(inout) :: self
      type(cuelbo_draws), intent(in) :: draws
    end function
    !> z and gradient are (dim, count). The gradient is present only when it is needed.
    integer function evaluate(self, z, log_density, gradient)
      import
      class(cuelbo_density), intent(inout) :: self
      real(c_double), intent(in) :: z(:, :)
      real(c_double), intent(out) :: log_density(:)
      real(c_double), intent(out), optional :: gradient(:, :)
    end function
    integer function report(self, task, done, total)
      import
      class(cuelbo_progress), intent(inout) :: self
      character(*), intent(in) :: task
      integer(c_int64_t), intent(in) :: done, total
    end function
  end interface

  interface cuelbo_weights
    module procedure reduce_array, reduce_at_address
  end interface

  !> Texts as C's array of addresses, which point into `letters`.
  type :: c_texts
    character(kind=c_char), allocatable :: letters(:, :)
    type(c_ptr), allocatable :: addresses(:)
  end type

contains

  ! ---- Texts, handles and failures ----

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c
    to_c = trim(text)//c_null_char
  end function

  subroutine from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    if (.not. c_associated(address)) then
      text = ''
      return
    end if
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine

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

  subroutine check(outcome, status)
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: status
    character(:), allocatable :: message
    if (present(status)) then
      status = outcome
    else if (outcome /= cuelbo_ok) then
      call from_c(c_last_error(), message)
      write (error_unit, '(a)') message
      flush (error_unit)
      error stop 1
    end if
  end subroutine

  !> C sees only addresses, so shapes are checked here.
  integer(c_int) function require_extent(what, extent, needed) result(outcome)
    character(*), intent(in) :: what
    integer(c_size_t), intent(in) :: extent, needed
    character(len(what) + 64) :: message
    outcome = cuelbo_ok
    if (extent == needed) return
    write (message, '(a, " must be ", i0, ", not ", i0)') what, needed, extent
    outcome = c_refuse(to_c(message))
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

  type(c_ptr) function handle_of(options)
    type(cuelbo_options), intent(in), optional :: options
    handle_of = c_null_ptr
    if (present(options)) handle_of = options%handle
  end function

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
    call c_f_pointer(draws%z, z, [draws%dim, draws%count])
    call c_f_pointer(draws%log_density, log_density, [draws%count])
    if (c_associated(draws%gradient)) then
      call c_f_pointer(draws%gradient, gradient, [draws%dim, draws%count])
      code = self%evaluate(z, log_density, gradient)
    else
      code = self%evaluate(z, log_density)
    end if
  end function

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

  ! ---- Models ----

  subroutine model_from_call(self, table, model_call, options, status)
    class(cuelbo_model), intent(inout) :: self
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: model_call
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_model_from_call(table%handle, to_c(model_call), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine cuelbo_models_from_calls(table, calls, models, options, status)
    type(cuelbo_table), intent(in) :: table
    character(*), intent(in) :: calls(:)
    type(cuelbo_model), intent(inout) :: models(:)
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_texts), target :: packed
    type(c_ptr) :: made(size(calls))
    integer(c_int) :: outcome
    integer :: i
    call pack_texts(calls, packed)
    outcome = require_extent('size(models)', size(models, kind=c_size_t), &
        size(calls, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_models_from_calls(table%handle, packed%addresses, &
        size(calls, kind=c_size_t), handle_of(options), made)
    call check(outcome, status)
    if (outcome /= cuelbo_ok) return
    do i = 1, size(models)
      call adopt(models(i), made(i), outcome)
    end do
  end subroutine

  !> `predictors` is (rows, columns).
  subroutine model_from_arrays(self, likelihood, predictors, response, options, status)
    class(cuelbo_model), intent(inout) :: self
    character(*), intent(in) :: likelihood
    real(c_double), intent(in) :: predictors(:, :), response(:)
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_extent('size(predictors, 1)', size(predictors, 1, kind=c_size_t), &
        size(response, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_model_from_arrays(to_c(likelihood), &
        transpose(predictors), response, size(response, kind=c_size_t), &
        size(predictors, 2, kind=c_size_t), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> `callback` must be a target that lasts as long as the model or its estimators are used.
  subroutine model_from_callback(self, callback, dim, options, status)
    class(cuelbo_model), intent(inout) :: self
    class(cuelbo_callback), intent(inout), target :: callback
    integer, intent(in) :: dim
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    callback%link_to_self%object => callback
    outcome = c_model_from_callback(c_funloc(forward_draws), c_loc(callback%link_to_self), &
        int(dim, c_size_t), handle_of(options), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine model_describe(self, result, status)
    class(cuelbo_model), intent(in) :: self
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_model_describe(self%handle, made)
    call adopt(result, made, outcome, status)
  end subroutine

  integer function model_dim(self, status)
    class(cuelbo_model), intent(in) :: self
    integer, intent(out), optional :: status
    integer(c_size_t) :: dim, reported
    dim = 0
    call check(c_model_sizes(self%handle, dim, reported), status)
    model_dim = int(dim)
  end function

  function model_constrain(self, draws, status) result(values)
    class(cuelbo_model), intent(in) :: self
    real(c_double), intent(in) :: draws(:, :)
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:, :)
    integer(c_size_t) :: dim, reported
    integer(c_int) :: outcome
    reported = 0
    outcome = c_model_sizes(self%handle, dim, reported)
    allocate (values(reported, size(draws, 2)))
    if (outcome == cuelbo_ok) outcome = require_extent('size(draws, 1)', &
        size(draws, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_model_constrain(self%handle, draws, &
        size(draws, 2, kind=c_size_t), values, size(values, kind=c_size_t))
    call check(outcome, status)
  end function

  subroutine cuelbo_check_gradient(context, model, z, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    real(c_double), intent(in) :: z(:)
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_check_gradient(context%handle, model%handle, z, size(z, kind=c_size_t), &
        handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  ! ---- Approximations ----

  subroutine q_mean_field(self, mean, sd, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: mean(:), sd(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_extent('size(sd)', size(sd, kind=c_size_t), size(mean, kind=c_size_t))
    if (outcome == cuelbo_ok) outcome = c_approximation_mean_field(mean, sd, &
        size(mean, kind=c_size_t), made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> `cholesky` is lower triangular: cholesky(i, j) is 0 where j > i.
  subroutine q_full_rank(self, mean, cholesky, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: mean(:), cholesky(:, :)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    integer(c_size_t) :: dim
    dim = size(mean, kind=c_size_t)
    outcome = require_extent('size(cholesky, 1)', size(cholesky, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = require_extent('size(cholesky, 2)', &
        size(cholesky, 2, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_approximation_full_rank(mean, transpose(cholesky), dim, &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine q_convert(self, family, family_size, status)
    class(cuelbo_approximation), intent(inout) :: self
    character(*), intent(in) :: family
    integer, intent(in), optional :: family_size
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    integer(c_int) :: chosen
    chosen = 0
    if (present(family_size)) chosen = family_size
    outcome = c_approximation_convert(self%handle, to_c(family), chosen, made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine q_describe(self, result, status)
    class(cuelbo_approximation), intent(in) :: self
    type(cuelbo_result), intent(inout) :: result
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_approximation_describe(self%handle, made)
    call adopt(result, made, outcome, status)
  end subroutine

  function q_parameters(self, status) result(values)
    class(cuelbo_approximation), intent(in) :: self
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:)
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    parameter_count = 0
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    allocate (values(parameter_count))
    if (outcome == cuelbo_ok) outcome = c_approximation_parameters(self%handle, values, &
        parameter_count)
    call check(outcome, status)
  end function

  subroutine q_set_parameters(self, values, status)
    class(cuelbo_approximation), intent(inout) :: self
    real(c_double), intent(in) :: values(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_approximation_with_parameters(self%handle, values, size(values, kind=c_size_t), &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  function q_draw(self, count, seed, status) result(draws)
    class(cuelbo_approximation), intent(in) :: self
    integer, intent(in) :: count
    integer, intent(in), optional :: seed
    integer, intent(out), optional :: status
    real(c_double), allocatable :: draws(:, :)
    integer(c_int64_t) :: chosen
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    chosen = 0
    if (present(seed)) chosen = seed
    dim = 0
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    allocate (draws(dim, count))
    if (outcome == cuelbo_ok) outcome = c_approximation_draw(self%handle, int(count, c_size_t), &
        chosen, draws, size(draws, kind=c_size_t))
    call check(outcome, status)
  end function

  function q_log_density(self, points, status) result(values)
    class(cuelbo_approximation), intent(in) :: self
    real(c_double), intent(in) :: points(:, :)
    integer, intent(out), optional :: status
    real(c_double), allocatable :: values(:)
    integer(c_size_t) :: dim, parameter_count
    integer(c_int) :: outcome
    allocate (values(size(points, 2)))
    outcome = c_approximation_sizes(self%handle, dim, parameter_count)
    if (outcome == cuelbo_ok) outcome = require_extent('size(points, 1)', &
        size(points, 1, kind=c_size_t), dim)
    if (outcome == cuelbo_ok) outcome = c_approximation_log_density(self%handle, points, &
        size(points, 2, kind=c_size_t), values, size(values, kind=c_size_t))
    call check(outcome, status)
  end function

  ! ---- Estimates ----

  subroutine cuelbo_estimate(context, model, q, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: q
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_estimate(context%handle, model%handle, q%handle, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine cuelbo_variance(context, model, q, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: q
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_variance(context%handle, model%handle, q%handle, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine reduce_array(context, log_weights, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    real(c_double), intent(in), contiguous, target :: log_weights(:)
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    if (size(log_weights) > 0) address = c_loc(log_weights(1))
    call reduce_at_address(context, address, size(log_weights, kind=c_size_t), result, options, &
        status)
  end subroutine

  subroutine reduce_at_address(context, log_weights, count, result, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(c_ptr), intent(in) :: log_weights
    integer(c_size_t), intent(in) :: count
    type(cuelbo_result), intent(inout) :: result
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_weights(context%handle, log_weights, count, handle_of(options), made)
    call adopt(result, made, outcome, status)
  end subroutine

  subroutine estimator_create(self, context, model, like, options, status)
    class(cuelbo_estimator), intent(inout) :: self
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_approximation), intent(in) :: like
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_estimator_create(context%handle, model%handle, like%handle, handle_of(options), &
        made)
    call adopt(self, made, outcome, status)
  end subroutine

  !> Takes addresses on the context's device: a cuelbo_device_estimate, and `capacity` numbers.
  subroutine estimator_enqueue(self, q, estimate, gradient, capacity, status)
    class(cuelbo_estimator), intent(inout) :: self
    type(cuelbo_approximation), intent(in) :: q
    type(c_ptr), intent(in) :: estimate, gradient
    integer, intent(in) :: capacity
    integer, intent(out), optional :: status
    call check(c_estimator_enqueue(self%handle, q%handle, estimate, gradient, &
        int(max(capacity, 0), c_size_t)), status)
  end subroutine

  ! ---- Fits ----

  subroutine cuelbo_fit(context, model, fit, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: model
    type(cuelbo_result), intent(inout) :: fit
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit(context%handle, model%handle, handle_of(options), made)
    call adopt(fit, made, outcome, status)
  end subroutine

  subroutine fit_posterior(self, name, mean, sd, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(out) :: mean, sd
    integer, intent(out), optional :: status
    call check(c_fit_posterior(self%handle, to_c(name), mean, sd), status)
  end subroutine

  subroutine fit_approximation(self, q, status)
    class(cuelbo_result), intent(in) :: self
    type(cuelbo_approximation), intent(inout) :: q
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit_approximation(self%handle, made)
    call adopt(q, made, outcome, status)
  end subroutine

  subroutine fit_save(self, path, status)
    class(cuelbo_result), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    call check(c_fit_save(self%handle, to_c(path)), status)
  end subroutine

  subroutine fit_load(self, path, status)
    class(cuelbo_result), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = c_fit_load(to_c(path), made)
    call adopt(self, made, outcome, status)
  end subroutine

  subroutine cuelbo_compare(context, models, comparison, options, status)
    type(cuelbo_context), intent(inout) :: context
    type(cuelbo_model), intent(in) :: models(:)
    type(cuelbo_result), intent(inout) :: comparison
    type(cuelbo_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    type(c_ptr) :: handles(size(models))
    handles = models%handle
    outcome = c_compare(context%handle, handles, size(models, kind=c_size_t), handle_of(options), &
        made)
    call adopt(comparison, made, outcome, status)
  end subroutine

  subroutine comparison_fit(self, index, fit, status)
    class(cuelbo_result), intent(in) :: self
    integer, intent(in) :: index
    type(cuelbo_result), intent(inout) :: fit
    integer, intent(out), optional :: status
    type(c_ptr) :: made
    integer(c_int) :: outcome
    outcome = require_index(self, 'models.rank', index)
    if (outcome == cuelbo_ok) outcome = c_comparison_fit(self%handle, int(index - 1, c_size_t), &
        made)
    call adopt(fit, made, outcome, status)
  end subroutine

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

end module cuelbo
