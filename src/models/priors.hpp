#pragma once

#include <optional>
#include <vector>

#include "models/design_matrix.hpp"
#include "models/moments.hpp"
#include "models/regression_spec.hpp"

namespace cuelbo::detail {

/// A default prior's sd, as the effect of a typical change in its column in units of the spread.
inline constexpr double kPriorWidth = 2.5;

/// Sets the priors of `spec`, which already has its likelihood, response and offset, and lists its
/// parameters. `moments` describes the design's columns as they are fitted. Without `prior_scale`
/// the priors follow the units of the response and of each column.
void assign_priors(RegressionSpec& spec, const Design& design, const std::vector<Moments>& moments,
                   std::optional<double> prior_scale);

}  // namespace cuelbo::detail
