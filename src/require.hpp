#pragma once

#include <fmt/format.h>

#include <string_view>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {

/// Refuses an option outside [low, high], or NaN.
template <class T>
void require_between(std::string_view option, T value, T low, T high) {
  if (value >= low && value <= high) return;
  throw InputError(fmt::format("{} must be from {} to {}, not {}", option, low, high, value));
}

}  // namespace cuelbo::detail
