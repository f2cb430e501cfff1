// What a target offers if it comes with draws from its prior.
#pragma once

#include <span>

#include "core/target.hpp"

namespace cuelbo::detail {

class DrawnPrior {
 public:
  /// Of the unknowns, one draw after another. There may be none.
  [[nodiscard]] virtual std::span<const double> prior_draws() const = 0;

 protected:
  ~DrawnPrior() = default;
};

inline std::span<const double> prior_draws_of(const Model& model) {
  const auto* prior = model.target()->offers<DrawnPrior>();
  return prior == nullptr ? std::span<const double>() : prior->prior_draws();
}

}  // namespace cuelbo::detail
