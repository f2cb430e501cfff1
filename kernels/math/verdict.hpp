// From the moments of independent units to a value, its error, and whether to trust that.
#pragma once

#include "math/moments.hpp"

namespace cuelbo::kernels {

struct Figure {
  double value = 0;
  double standard_error = 0;
  std::int64_t reliable = 0;
};

/// A figure so large that a double cannot hold its small digits is no surer than its rounding,
/// however well its draws agree.
template <class AnyFigure>
CUELBO_INLINE AnyFigure allow_for_rounding(AnyFigure figure) {
  constexpr double kNegligible = 1e-7;
  constexpr double kHarmless = 0.01;
  const double rounding = 0x1p-49 * std::fabs(figure.value);
  if (rounding > kNegligible) figure.standard_error = std::hypot(figure.standard_error, rounding);
  if (!(rounding <= kHarmless)) figure.reliable = {};
  return figure;
}

CUELBO_INLINE bool error_is_reliable(const Moments& units) {
  constexpr double kLeastUnits = 8;
  constexpr double kLeastContributors = 3;
  constexpr double kRounding = 1e-6;
  if (units.count < kLeastUnits) return false;
  if (units.squares <= units.count * kRounding * kRounding) return true;
  // How many units, in effect, make up the variance. A normal sample has a third of its size.
  const double contributors = units.squares / units.fourths * units.squares;
  return contributors >= at_most(units.count / kLeastUnits + 1, kLeastContributors);
}

CUELBO_INLINE Figure summarise(const Moments& units) {
  const double error =
      units.count > 1 ? std::sqrt(units.squares / (units.count - 1) / units.count) : kInfinity;
  return allow_for_rounding(Figure{units.mean, error, error_is_reliable(units) ? 1 : 0});
}

/// Merges slots of units. With `slot_is_unit`, each slot's mean is one unit instead.
CUELBO_INLINE Moments merge_slots(const Moments* slots, Index count, bool slot_is_unit) {
  Moments units;
  for (Index i = 0; i < count; ++i) {
    units = merge(units, slot_is_unit ? Moments{1, slots[i].mean} : slots[i]);
  }
  return units;
}

}  // namespace cuelbo::kernels
