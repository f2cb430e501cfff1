// The sds and correlations of a design's group terms. Each output has its own.
#pragma once

#include "base/linear_algebra.hpp"
#include "formula/design.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// A term's place among the unknowns. Its scales are the logs of its sds, and then the logits of
/// its partial correlations, each effect's with those before it. They describe standardised
/// columns.
struct EffectTerm {
  const GroupDesign* group = nullptr;
  Index outputs = 1;
  Index width = 0;
  Index levels = 0;
  Index first_scale = 0;   ///< Counted from the first nuisance.
  Index first_effect = 0;  ///< Counted from the first coefficient.

  [[nodiscard]] Index sds() const { return group->is_smooth() ? 1 : width; }
  [[nodiscard]] Index correlations() const {
    return group->correlated ? sds() * (sds() - 1) / 2 : 0;
  }
  [[nodiscard]] Index scales_at(Index output) const {
    return first_scale + output * (sds() + correlations());
  }
  [[nodiscard]] Index effects_at(Index level, Index output) const {
    return first_effect + (level * outputs + output) * width;
  }

  /// The Cholesky factor of the effects' covariance, at these nuisances and scales.
  [[nodiscard]] Matrix root(const double* z, Index output) const;
  /// What takes a group's effects to their predictors' own units.
  [[nodiscard]] Matrix to_own_units() const;
  /// Sets its sds and correlations, in those units, among values that are laid out as z is.
  void report(const double* z, double* values) const;
};

/// The unknowns are the coefficients, the nuisances and the scales. A fit's draws add the effects.
struct EffectsLayout {
  /// The design must outlive it.
  EffectsLayout(const Design& design, Index nuisances);

  std::vector<EffectTerm> terms;
  Index coefficients = 0;
  Index dim = 0;
  Index size = 0;  ///< With the effects.
};

}  // namespace cuelbo::detail
