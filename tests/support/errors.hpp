#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "cuelbo/error.hpp"

namespace cuelbo::test {

/// The message of the E that `f` throws. Fails the test if it returns instead.
template <class E = InputError, class F>
std::string error_from(F&& f) {
  try {
    static_cast<void>(std::forward<F>(f)());
  } catch (const E& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected an exception, but none was thrown";
  return {};
}

}  // namespace cuelbo::test
