#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// Widens the default prior of each coefficient that the data plainly put far outside it, as a
/// steep response or nearly collinear columns do, and lists those in `spec.widened`. A coefficient
/// that the data leave unbounded, as under separation, keeps its prior.
void widen_contradicted_priors(RegressionSpec& spec);

}  // namespace cuelbo::detail
