#pragma once

#include "core/expansion.hpp"
#include "models/regression/row_expansion.hpp"

namespace cuelbo::detail {

/// Beyond this, the predictors fit the response exactly.
inline constexpr double kLargestLogPrecision = 55;
/// For a scale that has vanished, or a precision that has no limit.
[[noreturn]] void refuse_exact_fit(const Extra& extra);

/// The Laplace approximation, with each extra independent of the rest. The search for the mode ends
/// with a step that gains less than `small_gain` nats.
Spread laplace_spread(const Regression& regression, RowExpansion& rows, double small_gain);

}  // namespace cuelbo::detail
