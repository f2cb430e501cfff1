#pragma once

#include "cuelbo/callback.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// Takes a fit's evaluations off its own thread, to be made in one batch with other fits'. The
/// arrays are on the host, and in double.
class Relay {
 public:
  /// Null if the program is better run in place. Its frames read these data and indices, which must
  /// outlive the result, as must the program.
  virtual std::unique_ptr<Executable> load(const kernels::Program& program,
                                           std::span<const double> data,
                                           std::span<const std::int32_t> indices) = 0;
  virtual void call(const Callback& callback, const Draws& draws) = 0;

 protected:
  ~Relay() = default;
};

}  // namespace cuelbo::detail
