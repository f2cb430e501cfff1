#pragma once

#include "core/expansion.hpp"
#include "models/regression/row_expansion.hpp"

namespace cuelbo::detail {

/// The Laplace approximation, with each extra independent of the rest. The search for the mode ends
/// with a step that gains less than `small_gain` nats.
Spread laplace_spread(const Regression& regression, RowExpansion& rows, double small_gain);

}  // namespace cuelbo::detail
