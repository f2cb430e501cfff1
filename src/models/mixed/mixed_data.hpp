#pragma once

#include "models/mixed/row_bands.hpp"

namespace cuelbo::detail {

/// A mixed model. Its few unknowns z are the nuisances and the scales; the field has the rest.
struct MixedData {
  std::shared_ptr<const Design> design;
  LawPointer law;
  EffectsLayout layout;
  std::shared_ptr<const EffectsField> field;
  std::shared_ptr<const RowBands> rows;
  Priors priors;
  double log_order = 0;  ///< Of those priors, as log_order_probability gives it.
  Vector start{};        ///< Of all the unknowns.

  [[nodiscard]] Index dim() const { return layout.dim - layout.coefficients; }
  /// Whether the field is exactly normal, given z.
  [[nodiscard]] bool is_normal() const {
    return law->traits.has_normal_errors() && rows->seen.censored.empty();
  }
  /// The values that a fit reports, from one draw of all the unknowns.
  [[nodiscard]] Vector constrain(const Vector& unknowns) const {
    Vector values = constrain_general(unknowns, *law, layout.coefficients, priors);
    for (const EffectTerm& term : layout.terms)
      term.report(unknowns.data() + layout.coefficients, values.data() + layout.coefficients);
    return values;
  }
};

}  // namespace cuelbo::detail
