// Algebra on large triangular matrices. It skips their zeros, and can be interrupted.
#pragma once

#include <optional>

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {

/// The lower Cholesky factor of a symmetric matrix, from its lower triangle. There is none if some
/// column has no more than `least_share` of its diagonal entry left, after those before it.
std::optional<Matrix> cholesky_of(Matrix symmetric, double least_share = 0);

/// The inverse of a lower triangle.
Matrix inverse_of(const Matrix& lower);

/// The product of two lower triangles.
Matrix product_of(const Matrix& left, const Matrix& right);

/// lower^T lower, with both of its triangles.
Matrix gram_of(const Matrix& lower);

/// The lower Cholesky factor of that, even if it is nearly singular.
Matrix root_of_gram(const Matrix& lower);

/// Below this share, a factor's digits are in doubt.
inline constexpr double kLeastPivotShare = 1e-9;

}  // namespace cuelbo::detail
