#pragma once

#include <span>

#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// The log mean weight with its error, Pareto diagnostics and verdict. A log weight of -infinity is
/// a weight of 0; NaN and +infinity are errors.
Evidence summarise_weights(std::span<const double> log_weights);

}  // namespace cuelbo::detail
