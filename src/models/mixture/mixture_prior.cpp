#include "models/mixture/mixture_prior.hpp"

#include <Eigen/Eigenvalues>

#include "models/common/fine_scale.hpp"

namespace cuelbo::detail {
namespace {

struct ScaleOnAxes {
  ClusterScale scale;
  double log_volume = 0;
};

/// The axes are the columns of an orthogonal matrix.
ScaleOnAxes scale_on(const Matrix& axes, const RowMatrix& points) {
  constexpr double kFarTighter = 0.2;
  constexpr double kTightest = 1e-5;
  ScaleOnAxes own{.scale = {.scatter = Matrix::Identity(axes.rows(), axes.rows())}};
  for (const auto& axis : axes.colwise()) {
    const Vector along = points.transpose() * axis;
    const double sd = along.norm() / std::sqrt(static_cast<double>(along.size()));
    const double fine = std::max(fine_scale(flatten(along), 0.1).sd, kTightest);
    // Along an axis on which the points do not vary, there is only rounding to measure.
    if (sd < kTightest || fine > kFarTighter) continue;
    own.scale.scatter -= (1 - fine * fine) * axis * axis.transpose();
    own.scale.share = std::min(own.scale.share, std::pow(fine / (kFarTighter * sd), 2));
    own.log_volume += std::log(fine);
  }
  return own;
}

}  // namespace

ClusterScale find_cluster_scale(const RowMatrix& points) {
  const Eigen::SelfAdjointEigenSolver<Matrix> principal(points * points.transpose());
  const ScaleOnAxes on_columns = scale_on(Matrix::Identity(points.rows(), points.rows()), points);
  const ScaleOnAxes on_principal = scale_on(principal.eigenvectors(), points);
  return on_principal.log_volume < on_columns.log_volume ? on_principal.scale : on_columns.scale;
}

}  // namespace cuelbo::detail
