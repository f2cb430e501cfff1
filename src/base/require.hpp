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

/// Runs what uses an option's value, and names the option in any refusal.
template <class Use>
decltype(auto) for_option(std::string_view option, const Use& use) try {
  return use();
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", option, error.what()));
}

}  // namespace cuelbo::detail
