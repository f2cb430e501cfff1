#pragma once

#include <cstdlib>

#include "cuelbo/fit.hpp"

namespace cuelbo::bench {

inline bool is_rehearsal() { return std::getenv("CUELBO_SMALL_TESTS") != nullptr; }

/// The defaults, or as few steps and draws as a simulator can afford.
inline FitOptions options_for(bool small) {
  if (!small) return {};
  return {.max_iterations = 3, .k = 2, .target_error = 10, .max_samples = 1024};
}

}  // namespace cuelbo::bench
