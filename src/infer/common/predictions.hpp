// From draws of the linear predictor to a prediction, for every model and likelihood.
#pragma once

#include <functional>

#include "base/linear_algebra.hpp"
#include "cuelbo/model.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// What a fit's posterior says of some rows.
struct RowDraws {
  Likelihood likelihood{};
  Vector weights;  ///< Of the draws. They add up to 1.
  double ess = 0;
  Matrix extras;  ///< With a column for each draw.
  /// A row's linear predictor at each draw. Several threads may call it at once.
  std::function<Vector(Index row)> predictors{};
  std::vector<double> trials{};      ///< Empty if there are none.
  std::vector<double> new_levels{};  ///< With groups: 1 for each row whose level was not fitted.
};

/// The columns fitted, se, low, high, y_low and y_high.
Table summarise_rows(Backend& backend, const RowDraws& draws, Index rows, double coverage);

/// Standard normals at evenly spaced probabilities, in random order.
Vector stratified_normals(Index count, std::uint64_t seed);

}  // namespace cuelbo::detail
