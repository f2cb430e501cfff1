// A regression's priors: the defaults, prior_scale, and those that the user names.
#pragma once

#include <optional>
#include <vector>

#include "base/moments.hpp"
#include "formula/design.hpp"
#include "models/regression/spec.hpp"

namespace cuelbo::detail {

using kernels::kPriorWidth;
/// How many times wider than the defaults the WidePriors are.
inline constexpr double kWideFactor = 1000;

/// What the default priors of its extras follow. The spec needs its response and spread.
kernels::ResponseScale response_scale(const RegressionSpec& spec);

/// What a call says of its priors.
struct PriorChoices {
  std::optional<double> scale;
  std::vector<NamedPrior> named;
  SparePriors spare = SparePriors::refused;
  bool adapts = true;
  bool has_groups = false;
};

/// Sets the priors of `spec`, which already has its likelihood and data, and lists its parameters.
/// `moments` describes the columns as they are fitted. The default priors follow the units of the
/// response and of each column.
void assign_priors(RegressionSpec& spec, const std::vector<DesignColumn>& columns,
                   const std::vector<Moments>& moments, const PriorChoices& choices);

}  // namespace cuelbo::detail
