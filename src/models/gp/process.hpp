// A Gaussian process given its hyperparameters, whether exact or sparse.
#pragma once

#include "base/random.hpp"
#include "models/common/support.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

struct ProcessData {
  kernels::Correlation kind = kernels::Correlation::squared_exponential;
  RowMatrix inputs;  ///< Standardised, with a row for each.
  Regression rows;   ///< Its shifts include the intercept's prior mean.
  double intercept_sd = 0;
  Vector centred{};  ///< With normal noise: the anchors less the offsets and that mean.
};

struct Hyperparameters {
  Vector lengths;
  double signal_sd = 1;
  kernels::PerExtra<double> extras{};  ///< The likelihood's.
};

/// Its figures are minus infinity where there is no finite one.
class Process {
 public:
  virtual ~Process() = default;

  /// Makes q the best for these hyperparameters, and returns the ELBO.
  virtual double fit(const Hyperparameters& h) = 0;
  /// The ELBO with q as it is. At the last fit, it has the slopes of `fit`.
  virtual double elbo(const Hyperparameters& h) = 0;
  /// What the last fit lost by leaving out part of f's variance.
  [[nodiscard]] virtual double slack() const = 0;
  [[nodiscard]] virtual bool settled() const { return true; }

  /// Fits, and makes that fit the start of every later `refit`.
  virtual void anchor(const Hyperparameters& h) = 0;
  /// A rough `fit` that does not depend on the calls before it.
  virtual double refit(const Hyperparameters& h) = 0;
  /// Refits, and gives the log of an unbiased estimate of p(y | h), but for the slack.
  virtual double draw_weight(const Hyperparameters& h, Random& random) = 0;
  /// Roughly the multiply-adds in one `draw_weight`.
  [[nodiscard]] virtual double cost() const = 0;

  /// After a fit at h: the mean and the variance of f, as two rows, at inputs that are standardised
  /// like the data's.
  virtual RowMatrix predict(const Hyperparameters& h, const RowMatrix& inputs) = 0;
};

/// The lower triangle of the correlations among points, which are columns, with `jitter` added to
/// its diagonal.
inline Matrix correlations_among(kernels::Correlation kind, const Matrix& points,
                                 const Vector& lengths, double jitter) {
  const Index count = points.cols();
  const RowMatrix scaled = lengths.cwiseInverse().asDiagonal() * points;
  Matrix lower = Matrix::Zero(count, count);
  for (Index j = 0; j < count; ++j) {
    auto below = lower.col(j).tail(count - j).array();
    for (const auto& input : scaled.rowwise())
      below += (input.tail(count - j).transpose().array() - input[j]).square();
    below = below.unaryExpr([kind](double square) { return kernels::correlate(kind, square); });
    lower(j, j) += jitter;
  }
  return lower;
}

}  // namespace cuelbo::detail
