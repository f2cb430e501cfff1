! Tests traced models in Fortran against Fortran's own arithmetic, and against closed forms.
module test_steps
  use cuelbo_traced
  implicit none
contains
  subroutine accumulate(state, given)
    type(cuelbo_value), intent(inout) :: state(:)
    type(cuelbo_value), intent(in) :: given(:)
    state = [given(1)*state(1) + given(2), state(1)]
  end subroutine
end module test_steps

program fortran_traced
  use, intrinsic :: iso_fortran_env, only: int64
  use cuelbo
  use cuelbo_traced
  use expectations
  use test_steps
  implicit none

  real(dp), parameter :: pi = 4*atan(1.0_dp), at = 0.75_dp, numbers(3) = [2, -1, 4]
  type(cuelbo_builder) :: b
  type(cuelbo_model) :: model
  type(cuelbo_context) :: context
  type(cuelbo_result) :: result
  type(cuelbo_value) :: x, v

  call context%create()
  call test_operators()
  call test_vectors()
  call test_distributions()
  call test_unknowns()
  call test_evidence()
  call test_refusals()
  call b%destroy()
  call model%destroy()
  call result%destroy()
  call context%destroy()

contains

  subroutine start()
    call b%create('test')
    x = b%real('x')
    v = b%data('v', numbers)
    call b%prior(x, normal(0, 1))
  end subroutine

  !> Checks values where x is `at`, and starts a new model.
  subroutine expect_values(values, expected, what)
    type(cuelbo_value), intent(in) :: values(:)
    real(dp), intent(in) :: expected(:)
    character(*), intent(in) :: what
    call b%report('values', join(values))
    call b%build(model)
    call expect_same([model%constrain(reshape([at], [1, 1]))], [at, expected], what)
    call start()
  end subroutine

  real(dp) elemental function bell(z)
    real(dp), intent(in) :: z
    bell = exp(-z**2/2)/sqrt(2*pi)
  end function

  subroutine test_operators()
    call start()
    call expect_values([x + 2, 2 - x, 0.5*x, 3.0_dp/x, x/4_int64, 2_int64*x, -x, x - 0.5, x*x], &
        [at + 2, 2 - at, at/2, 3/at, at/4, 2*at, -at, at - 0.5_dp, at*at], 'arithmetic')
    call expect_values([x**2, 2**x, x**x, (-x)**3], [at**2, 2**at, at**at, -at**3], 'powers')
    call expect_values([x < 1, x > 1, 1 < x, x <= at, x >= at, x < at, x > at, x >= 1, x <= 0], &
        real([1, 0, 0, 1, 1, 0, 0, 0, 0], dp), 'comparisons')
    call expect_values([exp(x), log(x), sqrt(x), tanh(x), log_gamma(x), log1p(x), abs(-x), &
        min(x, 0), max(0.5, x), log_add_exp(x, 0), where(x > 1, x, 7)], &
        [exp(at), log(at), sqrt(at), tanh(at), log_gamma(at), log(1 + at), at, &
        0.0_dp, max(0.5_dp, at), log(exp(at) + 1), 7.0_dp], 'functions')
  end subroutine

  subroutine test_vectors()
    type(cuelbo_value) :: w, states(2)
    w = x*v
    call expect(w%size() == 3, 'the size of a vector')
    call expect_values([w%at(1), w%at(b%data('i', [3, 2])), sum(w), dot(w, v), &
        product([v, v**2], join([x, b%number(1)]))], &
        [at*[2, 4, -1, 5, 21], at*numbers + numbers**2], 'vectors count from 1')
    states = b%scan([b%number(1), x], 3, accumulate, [x, v])
    call expect_values(states, [1.0_dp, at + 2, at*(at + 2) - 1, at, 1.0_dp, at + 2], 'a scan')
  end subroutine

  subroutine test_distributions()
    type(cuelbo_distribution) :: d(9)
    type(cuelbo_value) :: two, root
    integer :: i
    d(1) = normal(sd=2.0_dp, mean=1)
    d(2) = gamma(3, 2.0)
    d(3) = truncated(normal(0, 1), 0)
    d(4) = truncated(normal(0, 1), high=1)
    d(5) = mixture([0.25_dp, 0.75_dp], [normal(0, 1), truncated(normal(0, 1), low=0)])
    d(6) = mixture([x, 1 - x], [normal(0, 1), normal(x, 1)])
    d(7) = mixture(join([x, 1 - x]), [normal(0, 1), normal(x, 1)])
    call expect_values([(d(i)%log_density(x), i=1, 7)], log([bell((at - 1)/2)/2, &
        8*at**2*exp(-2*at)/gamma(3.0_dp), 2*bell(at), 2*bell(at)/erfc(-sqrt(0.5_dp)), &
        1.75_dp*bell(at), spread(at*bell(at) + (1 - at)*bell(0.0_dp), 1, 2)]), 'densities')
    two = b%number(2)
    d(1) = censored(exponential(x), high=2)
    d(2) = likelihood('poisson', x)
    d(3) = likelihood('gaussian', 1, x)
    d(4) = likelihood('logistic', logit(x), trials=3)
    call expect_values([(d(i)%log_density(two), i=1, 4)], [-2*at, 2*at - exp(at) - log(2.0_dp), &
        log(bell(1/at)/at), log(3*at**2*(1 - at))], 'likelihoods')
    root = cholesky(b%data('covariance', [4, 2, 2, 2]))
    d(8) = multivariate_normal([x, b%number(0)], root)
    d(9) = multivariate_normal([at, 0.0_dp], root, 2)
    call expect_values([(d(i)%log_density(join([x + 2, x])), i=8, 9)], &
        log([bell(1.0_dp)*bell(at - 1)/2, bell(0.5_dp)*bell((at - 1)/2)/8]), 'correlated values')
  end subroutine

  subroutine test_unknowns()
    call b%create('kinds')
    call b%prior(b%positive('p'), half_normal(1))
    call b%prior(b%interval('i', 2.0_dp, 4.0_dp), uniform(2, 4))
    call b%prior(b%simplex('s', 2), dirichlet(b%data('ones', [1, 1])))
    call b%prior(b%ordered('o', 2), normal(0, 1))
    call b%prior(b%correlation_root('r', 2), lkj(1))
    x = b%real('x', 2)
    call b%prior(-b%tuned_positive('t', [1.0_dp])*(x - b%tuned('m', [-1.0_dp]))**2)
    call b%build(model)
    call expect_same([model%constrain(spread(spread(0.0_dp, 1, 8), 2, 1))], &
        real([2, 6, 1, 1, 0, 2, 0, 0, 0], dp)/2, 'each kind of unknown')
  end subroutine

  !> A group's counts share an Exponential(1) rate, which integrates in closed form.
  subroutine test_evidence()
    type(cuelbo_table) :: table
    type(cuelbo_value) :: rate, y
    integer :: unit
    open (newunit=unit, file='fortran_groups.csv')
    write (unit, '(a)') 'g,y', 'b,3', 'a,9', 'b,4'
    close (unit)
    call table%read('fortran_groups.csv')
    call table%levels('g', result)
    call b%create('counts')
    rate = b%positive('rate', result%count('levels'))
    call b%prior(rate, exponential(1))
    call b%observe(b%column(table, 'y'), poisson(rate%at(b%column(table, 'g') + 1)))
    y = b%data('more', [0])
    call b%observe(y, y - 1, discrete=.true.)
    call table%destroy()
    call b%build(model)
    call cuelbo_fit(context, model, result)
    call expect(abs(result%number('log_evidence.value') - (log(35/3.0_dp**8/2**10) - 1)) &
        < 4*result%number('log_evidence.se'), 'the evidence')
    call expect(result%flag('log_evidence.reliable'), 'the evidence is reliable')
  end subroutine

  subroutine test_refusals()
    type(cuelbo_value) :: old, unset
    type(cuelbo_distribution) :: no_law
    type(cuelbo_builder) :: other
    call start()
    call b%report('r', exp(v%at(0)) + v%at(4), status)
    call expect_refusal("is out of range for 'v', whose indices are 1 to 3")
    call b%build(model, status)
    call expect_refusal('whose indices are 1 to 3')
    old = v
    call start()
    call b%report('r', exp(old)*x, status)
    call expect_refusal("argument 1 of 'multiply' was not made by this builder")
    call start()
    call other%create('other')
    call b%report('r', other%real('z')*x, status)
    call expect_refusal('was not made by this builder')
    call other%destroy()
    call start()
    call b%observe(v, normal(x, 'one'), status)
    call expect_refusal("argument 2 of 'normal' is null")
    call start()
    call b%observe(v, truncated(no_law, 0), status)
    call expect_refusal("argument 1 of 'truncated' is null")
    call start()
    call b%observe(b%data('y', [1]), likelihood('logistic', x, trials=unset), status)
    call expect_refusal('is null')
    call start()
    call b%prior(b%real('z', -1), normal(0, 1), status)
    call expect_refusal("the size of 'z' must be from 1")
    call b%destroy()
    call b%prior(x, normal(0, 1), status)
    call expect_refusal('the builder is null')
  end subroutine
end program fortran_traced
