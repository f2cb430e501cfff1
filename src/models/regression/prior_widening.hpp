#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// The rows of a pilot fit. They are spread by the golden ratio, since even steps could keep time
/// with a design that repeats.
std::vector<kernels::Index> pilot_rows(std::size_t rows, std::size_t columns);

/// Whether an estimate, this far from its prior's mean and with this error, plainly contradicts it.
bool contradicts(double distance, double error, double prior_sd);

/// Widens the default prior of each coefficient that the data plainly put far outside it, as a
/// steep response or nearly collinear columns do, and lists those in `spec.widened`. A coefficient
/// that the data leave unbounded, as under separation, keeps its prior.
void widen_contradicted_priors(RegressionSpec& spec);

}  // namespace cuelbo::detail
