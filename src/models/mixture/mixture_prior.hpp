#pragma once

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

/// What a mixture's default priors are built on, in standard units.
struct ClusterScale {
  /// The identity, but for directions in which the points gather so tightly that the columns'
  /// variances say little of a cluster's size.
  Matrix scatter;
  /// What multiplies the default mean_weight, so that the means' prior still reaches every cluster.
  double share = 1;
};

/// `points` has a row for each standardised column.
ClusterScale find_cluster_scale(const RowMatrix& points);

}  // namespace cuelbo::detail
