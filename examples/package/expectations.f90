! What the tests of the Fortran modules share.
module expectations
  use, intrinsic :: iso_c_binding, only: dp => c_double
  use cuelbo, only: cuelbo_input_error, cuelbo_last_error
  implicit none

  integer :: status

contains

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    print '("failed: ", a)', what
    error stop 1
  end subroutine

  subroutine expect_refusal(words)
    character(*), intent(in) :: words
    call expect(status == cuelbo_input_error, 'the status of: '//words)
    call expect(index(cuelbo_last_error(), words) > 0, 'the message has: '//words)
  end subroutine

  subroutine expect_same(actual, expected, what)
    real(dp), intent(in) :: actual(:), expected(:)
    character(*), intent(in) :: what
    call expect(size(actual) == size(expected), 'the size of '//what)
    call expect(all(abs(actual - expected) <= 1e-12_dp*(1 + abs(expected))), what)
  end subroutine
end module expectations
