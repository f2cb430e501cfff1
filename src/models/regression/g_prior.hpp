// Zellner's g-prior with g = rows: a flat intercept, p(sigma) = 1 / sigma, and centred slopes that
// are normal with covariance g sigma^2 (X^T X)^-1.
#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// Checks that the prior applies, and states it.
void declare_g_prior(RegressionSpec& spec);

/// Rewrites the prior as further rows, so that the ordinary kernels evaluate it. Returns the
/// constant that makes the evidence a Bayes factor against the intercept alone.
double express_g_prior(RegressionSpec& spec);

}  // namespace cuelbo::detail
