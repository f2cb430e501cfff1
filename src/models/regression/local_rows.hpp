#pragma once

#include "base/linear_algebra.hpp"
#include "models/regression/target.hpp"

namespace cuelbo::detail {

/// Sums a regression's rows with independent noise in each, for one estimate.
class LocalSum {
 public:
  LocalSum(const Regression& regression, Workspace& workspace, const Evaluation& evaluation);

  /// Sets the value and dispersion slope of `rows.sums`, and zeroes its other sums.
  void run(const kernels::RegressionRows& rows, Index first_draw);
  [[nodiscard]] DenseGradient gradient() const;

 private:
  const Regression& r_;
  Workspace& workspace_;
  kernels::NoiseSource source_;
  double weight_;
  Matrix scale_;
  Vector dispersion_root_;  ///< The scale's row for the log dispersion, or zeros.
  Vector couplings_;
  Vector spreads_;
  Index block_rows_;
  kernels::LocalRows stage_;
  /// For each row, sums over draws of its slope, times 1, the log dispersion and its noise.
  double* sums_;
};

}  // namespace cuelbo::detail
