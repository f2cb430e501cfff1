#include "models/gp/dense_process.hpp"

namespace cuelbo::detail {

// The intercept is integrated apart, so that a vague prior on it costs no digits.
double DenseProcess::fit(const Hyperparameters& h) {
  // The least noise variance, beside the signal's, that the factorisation can resolve.
  constexpr double kNugget = 1e-12;
  const Index rows = data_.centred.size();
  const auto n = static_cast<double>(rows);
  const double noise = std::pow(h.extras[0] / h.signal_sd, 2);
  root_.compute(correlations_among(data_.kind, data_.inputs, h.lengths, noise + kNugget));
  session_.advance(rows);
  if (root_.info() != Eigen::Success) return -kernels::kInfinity;

  ones_ = root_.matrixL().solve(Vector::Ones(rows)) / h.signal_sd;
  residuals_ = root_.matrixL().solve(data_.centred) / h.signal_sd;
  const double prior_variance = data_.intercept_sd * data_.intercept_sd;
  const double shrinkage = 1 + prior_variance * ones_.squaredNorm();
  const double pull = ones_.dot(residuals_) / shrinkage;
  intercept_ = prior_variance * pull;
  intercept_variance_ = prior_variance / shrinkage;
  residuals_ -= intercept_ * ones_;
  slack_ = 0.5 * n * kNugget / noise;
  const double value = -0.5 * (residuals_.squaredNorm() + intercept_ * pull + std::log(shrinkage)) -
                       root_.matrixLLT().diagonal().array().log().sum() -
                       n * (std::log(h.signal_sd) + kernels::kHalfLogTwoPi) - slack_ +
                       data_.rows.log_jacobian;
  return std::isfinite(value) ? value : -kernels::kInfinity;
}

double DenseProcess::cost() const {
  const auto n = static_cast<double>(data_.inputs.cols());
  return n * n * (n / 3 + 60 + static_cast<double>(data_.inputs.rows())) + 3e4;
}

RowMatrix DenseProcess::predict(const Hyperparameters& h, const RowMatrix& inputs) {
  constexpr Index kAtOnce = 256;
  const Matrix known = h.lengths.cwiseInverse().asDiagonal() * data_.inputs;
  RowMatrix moments(2, inputs.cols());
  for (Index first = 0; first < inputs.cols(); first += kAtOnce) {
    const Index count = std::min(kAtOnce, inputs.cols() - first);
    const Matrix wanted = h.lengths.cwiseInverse().asDiagonal() * inputs.middleCols(first, count);
    Matrix cross = Matrix::NullaryExpr(known.cols(), count, [&](Index i, Index j) {
      return h.signal_sd *
             kernels::correlate(data_.kind, (known.col(i) - wanted.col(j)).squaredNorm());
    });
    root_.matrixL().solveInPlace(cross);
    moments.row(0).segment(first, count) = (residuals_.transpose() * cross).array() + intercept_;
    moments.row(1).segment(first, count) =
        (h.signal_sd * h.signal_sd - cross.colwise().squaredNorm().array()).max(0) +
        intercept_variance_ * (1 - (ones_.transpose() * cross).array()).square();
    session_.advance(count);
  }
  return moments;
}

}  // namespace cuelbo::detail
