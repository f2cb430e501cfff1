#pragma once

#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// Runs `work`, and returns why it failed if the fault is a model's own. A cancellation, or a
/// failure of the device or of memory, ends the whole job instead.
template <class Work>
std::optional<std::string> failure_of(const Work& work) try {
  work();
  return std::nullopt;
} catch (const Cancelled&) {
  throw;
} catch (const DeviceError&) {
  throw;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  return error.what();
}

}  // namespace cuelbo::detail
