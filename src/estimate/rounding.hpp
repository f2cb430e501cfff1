#pragma once

#include <cmath>
#include <limits>

namespace cuelbo::detail {

/// A figure so large that a double cannot hold its small digits is no surer than its rounding,
/// however well its draws agree.
template <class Figure>
Figure allow_for_rounding(Figure figure) {
  constexpr double kNegligible = 1e-7;
  constexpr double kHarmless = 0.01;
  const double rounding = 8 * std::numeric_limits<double>::epsilon() * std::abs(figure.value);
  if (rounding > kNegligible) figure.standard_error = std::hypot(figure.standard_error, rounding);
  if (rounding > kHarmless) figure.reliable = false;
  return figure;
}

}  // namespace cuelbo::detail
