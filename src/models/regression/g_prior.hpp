// Zellner's g-prior with g = rows: a flat intercept, p(sigma) = 1 / sigma, and centred slopes that
// are normal with covariance g sigma^2 (X^T X)^-1.
#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// Checks that the prior applies, and states it.
void declare_g_prior(RegressionSpec& spec);

struct GPrior {
  /// A square matrix, row after row, that takes the coefficients to independent Normal(0, sigma)
  /// values: one for each slope, and then a zero.
  std::vector<double> root;
  /// The log Jacobian of that map, less the log evidence of the intercept alone. It makes an
  /// evidence a Bayes factor.
  double constant = 0;
};

/// Refuses predictors that are collinear.
GPrior factor_g_prior(const RegressionSpec& spec);

/// Rewrites the prior as further rows, so that the fused kernels evaluate it. Returns the constant
/// that is still to be added to the log density.
double express_g_prior(RegressionSpec& spec);

}  // namespace cuelbo::detail
