// Turns exceptions into statuses, so that none reaches C.
#pragma once

#include <cstdint>
#include <exception>

#include "cuelbo/cuelbo.h"

/// For the Fortran module, whose own checks should fail in the same way: makes this the thread's
/// latest failure, and returns CUELBO_INPUT_ERROR.
extern "C" CUELBO_API cuelbo_status cuelbo_detail_refuse(const char* message);

namespace cuelbo::c_api {

/// Carries the code of a caller's function out through the library. It is not an Error, so nothing
/// on the way rewords or absorbs it.
struct StoppedByCaller : std::exception {
  StoppedByCaller(cuelbo_status why, int returned) : status(why), code(returned) {}
  /// A sweep gives this as the reason why a model failed.
  [[nodiscard]] const char* what() const noexcept override {
    return "a callback returned a code other than 0";
  }

  cuelbo_status status;
  int code;
};

/// Keeps the exception that is being handled as this thread's latest failure.
cuelbo_status record_failure(const char* function) noexcept;

/// How many this thread has had, which shows whether a caller's function met one.
std::uint64_t failure_count() noexcept;

template <class Work>
cuelbo_status guard(const char* function, const Work& work) noexcept {
  try {
    work();
    return CUELBO_OK;
  } catch (...) {
    return record_failure(function);
  }
}

}  // namespace cuelbo::c_api
