#pragma once

#include "base/linear_algebra.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// Sums a regression's rows with independent noise in each, for one estimate.
class LocalSum {
 public:
  LocalSum(const Regression& regression, Workspace& workspace, const Evaluation& evaluation);

  /// Sets the value and the extras' slopes of `rows.sums`, and zeroes its other sums.
  void run(const kernels::RegressionRows& rows, Index first_draw);
  [[nodiscard]] DenseGradient gradient() const;

 private:
  const Regression& r_;
  Workspace& workspace_;
  kernels::NoiseSource source_;
  double weight_;
  Matrix scale_;
  Matrix extra_roots_;      ///< The scale's rows for the extras' logs.
  Matrix extra_precision_;  ///< The inverse of their covariance.
  Matrix couplings_;        ///< Each row's regression on them.
  Vector spreads_;
  Index block_rows_;
  kernels::LocalRows stage_;
  /// For each row, sums over draws of its slope, times 1, its noise and each extra's deviation.
  double* sums_;
};

}  // namespace cuelbo::detail
