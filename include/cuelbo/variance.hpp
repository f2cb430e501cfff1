#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuelbo/estimate.hpp"

namespace cuelbo {

/// Every combination of a gradient, a k and a sampling is tried.
struct VarianceOptions {
  std::vector<Gradient> gradients{};  ///< If empty, all that suit each k.
  /// 1 stands for the ELBO, and more for the importance-weighted bound.
  std::vector<std::int64_t> ks{1, 16};
  std::vector<Sampling> samplings{Sampling::iid, Sampling::antithetic, Sampling::rqmc};
  std::int64_t samples = 1024;  ///< Draws in one gradient estimate.
  int repeats = 100;            ///< Estimates from each estimator, 8 to 100,000.
  std::uint64_t seed = 0;
};

struct EstimatorVariance {
  Gradient gradient = Gradient::reparam;
  Sampling sampling = Sampling::iid;
  std::int64_t k = 1;
  std::int64_t samples = 0;
  /// Of one estimate, summed over coordinates, with a 95% interval.
  double variance = 0;
  double variance_low = 0;
  double variance_high = 0;
  /// The reference gradient's norm over the square root of the variance.
  double snr = 0;
  /// The distance from the estimates' mean to the reference gradient, and the distance that noise
  /// alone would give. A bias of several times its noise is real.
  double bias = 0;
  double bias_noise = 0;
  double seconds = 0;  ///< The median for one estimate.
  double cost = 0;     ///< variance x seconds. Lower is better.
  bool best = false;   ///< Whether it has the lowest cost of the unbiased ones for its k.
  bool biased = false;
};

struct VarianceReport {
  std::vector<EstimatorVariance> rows;
  /// Sentences: the best choices, samplings that do not help, and combinations left out.
  std::vector<std::string> notes;
  Placement placement{};
};

/// Runs gradient estimators side by side, on the same draws, at q.
CUELBO_API VarianceReport variance(Context& context, const Model& model, const Approximation& q,
                                   const VarianceOptions& options = {});

}  // namespace cuelbo
