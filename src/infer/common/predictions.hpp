// From draws of the linear predictor to a prediction, for every model and likelihood.
#pragma once

#include <functional>

#include "core/response_law.hpp"

namespace cuelbo::detail {

/// What a fit's posterior says of some rows.
struct RowDraws {
  std::shared_ptr<const ResponseLaw> law{};
  std::vector<std::string> classes{};
  Vector weights;  ///< Of the draws. They add up to 1.
  double ess = 0;
  Matrix extras;  ///< The nuisances, with a column for each draw.
  /// A row's linear predictor at each draw, and then any others in turn. Several threads may call
  /// it at once.
  std::function<Vector(Index row)> predictors{};
  std::vector<double> trials{};      ///< Empty if there are none.
  std::vector<double> new_levels{};  ///< With groups: 1 for each row whose level was not fitted.
};

/// The columns fitted, se, low, high, y_low and y_high, or else the class and each one's
/// probability.
Table summarise_rows(Backend& backend, const RowDraws& draws, Index rows, double coverage);

/// One row's line for `class_table`, from its classes' probabilities. Those have a row for each
/// draw.
Vector summarise_classes(const Matrix& shares, const Vector& weights, double ess);
/// The likeliest class, its probability with that one's error, and every class's probability.
Table class_table(std::span<const std::string> classes, const Matrix& lines);

/// Standard normals at evenly spaced probabilities, in random order.
Vector stratified_normals(Index count, std::uint64_t seed);

}  // namespace cuelbo::detail
