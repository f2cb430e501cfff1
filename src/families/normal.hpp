#pragma once

#include "base/linear_algebra.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// A normal distribution on the host.
struct Normal {
  Vector mean;
  Matrix factor;  ///< The covariance's lower Cholesky factor.

  /// The normal with q's location and scale.
  static Normal from(const Distribution& q);

  [[nodiscard]] Index dim() const { return mean.size(); }
  [[nodiscard]] auto lower() const { return factor.triangularView<Eigen::Lower>(); }

  /// The family's nearest member. A mixture's components and a flow's layers leave it as it is.
  [[nodiscard]] Distribution convert(Family family, Index size = 0) const;
  /// The sds of the independent normals nearest to this one, in the ELBO's sense.
  [[nodiscard]] Vector conditional_sd() const;
  [[nodiscard]] Normal nearest_independent() const { return {mean, conditional_sd().asDiagonal()}; }
};

}  // namespace cuelbo::detail
