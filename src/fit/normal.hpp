#pragma once

#include "families/location_scale.hpp"
#include "linear_algebra.hpp"

namespace cuelbo::detail {

/// A normal distribution on the host.
struct Normal {
  Vector mean;
  Matrix factor;  ///< The covariance's lower Cholesky factor.

  static Normal from(const LocationScale& q) {
    const std::vector<double> scale = q.scale();
    if (q.diagonal()) return {as_vector(q.centre()), as_vector(scale).asDiagonal()};
    return {as_vector(q.centre()), as_rows(scale, q.dim())};
  }

  [[nodiscard]] Index dim() const { return mean.size(); }
  [[nodiscard]] auto lower() const { return factor.triangularView<Eigen::Lower>(); }

  /// With `degrees`, the t of this location and scale. A mean-field factor must be diagonal.
  [[nodiscard]] LocationScale as(Family family, Index degrees = 0) const {
    if (family == Family::full_rank) {
      return {family, dim(), LocationScale::pack(flatten(mean), flatten(factor)), degrees};
    }
    Vector parameters(2 * dim());
    parameters << mean, factor.diagonal().array().log().matrix();
    return {family, dim(), flatten(parameters), degrees};
  }

  /// The independent normals nearest to this one, in the ELBO's sense.
  [[nodiscard]] Normal nearest_independent() const {
    const Matrix inverse = lower().solve(Matrix::Identity(dim(), dim()));
    return {mean, inverse.colwise().norm().cwiseInverse().asDiagonal()};
  }
};

}  // namespace cuelbo::detail
