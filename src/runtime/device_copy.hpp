#pragma once

#include "cuelbo/callback.hpp"

namespace cuelbo::detail {

/// For Python's callbacks on device memory, which have no CUDA runtime of their own. Copies
/// `values`, which may be empty, on the draws' stream, and waits for that stream.
CUELBO_API void copy_and_wait(const Draws& draws, std::span<const double> values, double* to);

}  // namespace cuelbo::detail
