#include "infer/fitters/whitening.hpp"

#include <numbers>

#include "families/scale.hpp"

namespace cuelbo::detail {
namespace {

/// The ELBO's curvature in a log scale is 2.
constexpr double kLogScaleUnit = 1 / std::numbers::sqrt2;

}  // namespace

Whitening::Whitening(Distribution origin, const Matrix& shape)
    : origin_(std::move(origin)),
      triangular_(origin_.traits().scale == ScaleForm::cholesky),
      shape_(triangular_ ? Scale(origin_).matrix().left : shape) {
  if (shape_.size() == 0) sds_ = Scale(origin_).matrix().row_norms();
}

Distribution Whitening::at(const Vector& x) const {
  const Index n = origin_.dim();
  Vector step = x;
  step.head(n) = shape_.size() > 0 ? Vector(shape_ * x.head(n)) : sds_.cwiseProduct(x.head(n));
  step.segment(n, n) *= kLogScaleUnit;
  Vector moved = as_vector(origin_.parameters()) + step;
  if (triangular_) {
    const Index count = size_of(origin_.scale_parameters());
    Matrix triangle = unpack_triangle(step.segment(n, count), n);
    triangle.diagonal() = triangle.diagonal().array().exp();
    moved.segment(n, count) = pack_triangle(moved.segment(n, n), shape_ * triangle);
  }
  return {origin_.family(), n, origin_.size(), flatten(moved)};
}

Vector Whitening::pull_back(const Distribution& q, Vector gradient) const {
  const Index n = origin_.dim();
  gradient.head(n) = shape_.size() > 0 ? Vector(shape_.transpose() * gradient.head(n))
                                       : sds_.cwiseProduct(gradient.head(n));
  if (triangular_) {
    const Index count = size_of(origin_.scale_parameters());
    const Vector diagonal = as_vector(q.scale_parameters()).head(n).array().exp();
    Matrix g = unpack_triangle(gradient.segment(n, count), n);
    g.diagonal().array() /= diagonal.array();
    g = shape_.transpose() * g;
    gradient.segment(n, count) =
        pack_triangle(g.diagonal().cwiseProduct(diagonal).cwiseQuotient(shape_.diagonal()), g);
  }
  gradient.segment(n, n) *= kLogScaleUnit;
  return gradient;
}

}  // namespace cuelbo::detail
