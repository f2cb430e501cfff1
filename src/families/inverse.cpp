#include "families/inverse.hpp"

#include <algorithm>

#include "families/base.hpp"
#include "families/scale.hpp"

namespace cuelbo::detail {
namespace {

/// Solves x + skew * hump(x) = y, by the root of a quadratic whose terms do not cancel.
double unskew(double y, double skew) {
  const double b = y + skew * (1 - kernels::FlowFeatures(0.0).hump);
  const double root = skew * std::sqrt(b * b + 1 - skew * skew);
  return skew * b > 0 ? (b * b - skew * skew) / (b + root) : (b - root) / (1 - skew * skew);
}

void undo_flow(const Distribution& q, Matrix& u) {
  const Index dim = q.dim();
  const auto all = as_rows(q.base_parameters(), dim);
  Vector bowls(dim);
  Vector ramps(dim);
  for (Index l = q.size(); l-- > 0;) {
    const auto layer = all.middleRows(l * dim, dim);
    for (auto point : u.colwise()) {
      for (Index i = 0; i < dim; ++i) {
        double& x = point[l % 2 == 1 ? dim - 1 - i : i];
        x = unskew((x - layer.row(i).head(i).dot(bowls.head(i))) *
                       std::exp(-layer.col(i).head(i).dot(ramps.head(i))),
                   std::tanh(layer(i, i)));
        const kernels::FlowFeatures features(x);
        bowls[i] = features.bowl;
        ramps[i] = features.ramp;
      }
    }
  }
}

/// Through the first component that has any weight.
void undo_mixture(const Distribution& q, Matrix& u) {
  const std::vector<double> weights = mixture_weights(q);
  const Index c = std::ranges::find_if(weights, [](double w) { return w > 0; }) - weights.begin();
  const auto both = as_columns(q.base_parameters().subspan(to_size(q.size())), q.dim());
  u = (-both.col(q.size() + c)).array().exp().matrix().asDiagonal() * (u.colwise() - both.col(c));
}

}  // namespace

std::vector<double> noise_behind(const Distribution& q, std::span<const double> points) {
  Matrix u = Scale(q).inverse_transposed().transposed().times(
      as_columns(points, q.dim()).colwise() - as_vector(q.centre()));
  const BaseForm base = q.traits().base;
  if (base == BaseForm::flow) undo_flow(q, u);
  if (base == BaseForm::mixture) undo_mixture(q, u);
  // Further rows of 1 make a t's divisor 1. One far below 0 chooses a mixture's first component.
  RowMatrix noise =
      RowMatrix::Constant(u.cols(), q.noise_rows(), base == BaseForm::mixture ? -50 : 1);
  noise.leftCols(q.dim()) = u.transpose();
  return flatten(noise);
}

}  // namespace cuelbo::detail
