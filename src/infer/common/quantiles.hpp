#pragma once

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

/// The quantiles of one value, from weighted draws of it. For a shape that is near the normal's
/// they follow from its moments, which stray less than the draws in the tails do.
class DrawnQuantiles {
 public:
  /// The weights add up to 1, and the draws are worth `ess` independent ones.
  DrawnQuantiles(const Vector& values, const Vector& weights, double ess);

  /// At the probability that lies below this many sds of a normal.
  [[nodiscard]] double at(double sds) const;

  /// The draws' own. More exact ones may be put in their place.
  double mean = 0;
  double sd = 0;
  double skewness = 0;

 private:
  double kurtosis_ = 0;  ///< In excess of the normal's.
  /// For any other shape: the values in order, and the probability at each.
  std::vector<double> sorted_;
  std::vector<double> shares_;
};

double normal_below(double sds);
/// How far a normal interval of this coverage reaches on each side.
double sds_covering(double coverage);

}  // namespace cuelbo::detail
