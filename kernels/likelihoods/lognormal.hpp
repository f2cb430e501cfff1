#pragma once

#include "likelihoods/gaussian.hpp"

namespace cuelbo::kernels {

/// Normal errors on log y, as a density of y itself. The linear predictor is the log of the median.
struct Lognormal {
  using Kernel = Gaussian;

  static constexpr Support kSupport = kPositive;

  static Transformed transform(double y) { return {.value = log(y), .log_jacobian = -log(y)}; }
  static double untransform(double value) { return exp(value); }

  static double mean(double eta, const double* extras) {
    return exp(eta + extras[0] * extras[0] / 2);
  }
  static double draw(double eta, const double* extras, double trials, Variates& random) {
    return exp(Gaussian::draw(eta, extras, trials, random));
  }
  static double cdf(double y, double eta, const double* extras, double trials,
                    const Cumulatives& below) {
    return Gaussian::cdf(log(y), eta, extras, trials, below);
  }
};

}  // namespace cuelbo::kernels
