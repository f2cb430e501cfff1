#pragma once

#include <span>
#include <vector>

#include "families/distribution.hpp"

namespace cuelbo::detail {

/// Noise that q turns into these points. Both hold one draw after another.
std::vector<double> noise_behind(const Distribution& q, std::span<const double> points);

}  // namespace cuelbo::detail
