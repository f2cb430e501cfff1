#pragma once

#include "base/linear_algebra.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// Coordinates about an origin, in which the ELBO's Hessian is near the identity whatever the
/// predictors' scales. The centre moves by shape * m, a Cholesky scale is multiplied by a triangle
/// T, and other parameters, which have no units, move as they are.
class Whitening {
 public:
  /// `shape` is a Cholesky factor of the posterior's covariance. It is used only if the origin's
  /// own scale is not one. If it is empty, the origin's sds stand in.
  Whitening(Distribution origin, const Matrix& shape);

  [[nodiscard]] Index size() const { return size_of(origin_.parameters()); }
  [[nodiscard]] Distribution at(const Vector& x) const;
  /// Maps a gradient in q's own parameters to these coordinates.
  [[nodiscard]] Vector pull_back(const Distribution& q, Vector gradient) const;

 private:
  Distribution origin_;
  bool triangular_;
  Matrix shape_;
  Vector sds_;  ///< In its place, if none was given.
};

}  // namespace cuelbo::detail
