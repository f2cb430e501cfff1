! Is there drag on a falling body? Two laws of motion are fitted to each of many simulated drops, on
! all of MPI's ranks. Kill it and run it again: it resumes, and writes the same table.
!
! Usage: mpirun sweep_in_fortran TABLE.csv CHECKPOINT [N]
! With N, it kills itself after that many models, as a queue's time limit would.
module falling_bodies
  use, intrinsic :: iso_fortran_env, only: dp => real64, int8, int64
  use cuelbo, only: cuelbo_cluster, cuelbo_densities, cuelbo_progress
  use mpi_f08
  implicit none

  real(dp), parameter :: log_two_pi = log(8*atan(1.0_dp)), noise = 0.05_dp

  type :: drop
    real(dp), allocatable :: times(:), depths(:)
  end type

  !> Gravity is 9.8 + 0.1 z(1). Any drag has the rate 0.1 exp(z(2)). Each z is N(0, 1) beforehand.
  type, extends(cuelbo_densities) :: campaign
    type(drop), allocatable :: drops(:)
  contains
    procedure :: evaluate
  end type

  type, extends(cuelbo_cluster) :: mpi_cluster
    type(MPI_Comm) :: communicator
  contains
    procedure :: gather
  end type

  type, extends(cuelbo_progress) :: time_limit
    integer :: models = huge(1)
  contains
    procedure :: report
  end type

contains

  !> The depth under unit gravity, with a drag in proportion to the speed.
  elemental real(dp) function fall(time, rate)
    real(dp), intent(in) :: time, rate
    if (rate*time < 1e-4_dp) then
      fall = time**2*(0.5_dp - rate*time/6)
    else
      fall = (time - (1 - exp(-rate*time))/rate)/rate
    end if
  end function

  !> One call has the draws of many drops, so a costly solver could share them among its threads.
  integer function evaluate(self, sets, z, log_density, gradient) result(code)
    class(campaign), intent(inout) :: self
    integer, intent(in) :: sets(:)
    real(dp), intent(in) :: z(:, :)
    real(dp), intent(out) :: log_density(:)
    real(dp), intent(out), optional :: gradient(:, :)
    real(dp) :: slopes(2)
    integer :: s
    do s = 1, size(z, 2)
      call solve(self%drops(sets(s)), z(:, s), log_density(s), slopes)
      if (present(gradient)) gradient(:, s) = slopes(:size(z, 1))
    end do
    code = 0
  end function

  pure subroutine solve(own, z, log_density, slopes)
    type(drop), intent(in) :: own
    real(dp), intent(in) :: z(:)
    real(dp), intent(out) :: log_density, slopes(2)
    real(dp) :: gravity, rate, shape(size(own%times)), residual(size(own%times))
    gravity = 9.8_dp + 0.1_dp*z(1)
    rate = 0
    if (size(z) == 2) rate = 0.1_dp*exp(min(z(2), 100.0_dp))
    shape = fall(own%times, rate)
    residual = (own%depths - gravity*shape)/noise
    log_density = -(sum(residual**2) + sum(z**2) + size(z)*log_two_pi)/2 &
        - size(residual)*(log(noise) + log_two_pi/2)
    slopes = [0.1_dp*sum(residual*shape), &
        gravity*sum(residual*(own%times**2 - (2 + rate*own%times)*shape))]/noise
    slopes(:size(z)) = slopes(:size(z)) - z
  end subroutine

  integer function gather(self, own, all) result(code)
    class(mpi_cluster), intent(inout) :: self
    integer(int8), intent(in), contiguous :: own(:)
    integer(int8), intent(out), contiguous :: all(:, :)
    call MPI_Allgather(own, size(own), MPI_BYTE, all, size(own), MPI_BYTE, self%communicator, code)
  end function

  integer function report(self, task, done, total) result(code)
    class(time_limit), intent(inout) :: self
    character(*), intent(in) :: task
    integer(int64), intent(in) :: done, total
    if (task == 'screening models' .and. done >= self%models .and. done < total) &
        call MPI_Abort(MPI_COMM_WORLD, 9)
    code = 0
  end function
end module falling_bodies

program sweep_in_fortran
  use cuelbo
  use falling_bodies
  implicit none

  integer, parameter :: drops = 600
  character(*), parameter :: laws(2) = ['vacuum', 'drag  ']
  type(campaign), target :: experiments
  type(mpi_cluster), target :: cluster
  type(time_limit), target :: limit
  type(cuelbo_options) :: settings, description, sets(drops), options
  type(cuelbo_context) :: context
  type(cuelbo_model) :: models(2*drops)
  type(cuelbo_result) :: sweep
  character(4096) :: text
  real(dp) :: evidences(2*drops), errors(2*drops)
  real(dp), allocatable :: u(:, :)
  integer :: rank, ranks, provided, i, law, n

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  cluster%communicator = MPI_COMM_WORLD
  call MPI_Comm_rank(cluster%communicator, rank)
  call MPI_Comm_size(cluster%communicator, ranks)
  if (command_argument_count() < 2) error stop 'usage: sweep_in_fortran TABLE.csv CHECKPOINT [N]'

  ! Every rank makes the same models. The drops differ in length, and all have drag.
  call random_seed(size=n)
  call random_seed(put=[(7919*i, i=1, n)])
  allocate (experiments%drops(drops))
  do i = 1, drops
    associate (own => experiments%drops(i))
      own%times = [(0.1_dp*n, n=1, 11 + mod(i, 20))]
      allocate (u(size(own%times), 2))
      call random_number(u)
      own%depths = 9.81_dp*fall(own%times, 0.15_dp) &
          + noise*sqrt(-2*log(1 - u(:, 1)))*cos(8*atan(1.0_dp)*u(:, 2))
      deallocate (u)
      call sets(i)%set('observations', own%depths)
    end associate
  end do
  do law = 1, 2
    call description%set('name', laws(law))
    call cuelbo_models_from_callback(experiments, law, models(law::2), description, sets)
  end do

  call get_command_argument(3, text)
  if (text /= '') read (text, *) limit%models
  call settings%set_progress(limit)
  call context%create(settings)
  call get_command_argument(1, text)
  call options%set('csv', text)
  call get_command_argument(2, text)
  call options%set('checkpoint', text)
  call options%set('checkpoint-seconds', 0)  ! a long job would keep the default of 5
  call options%set('target-error', 0.02_dp)
  call options%set_cluster(cluster, rank, ranks)
  call cuelbo_sweep(context, models, sweep, options)

  ! Models of different data come back in the order given. Independent drops' evidences multiply.
  evidences = sweep%numbers('models.log_evidence.value')
  errors = sweep%numbers('models.log_evidence.se')
  if (.not. sweep%flag('reliable')) error stop 'an evidence is not reliable'
  if (rank == 0) print '("log Bayes factor for drag: ", f0.2, " +/- ", f4.2)', &
      sum(evidences(2::2) - evidences(1::2)), norm2(errors)
  call MPI_Finalize()
end program sweep_in_fortran
