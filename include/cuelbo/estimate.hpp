#pragma once

#include <cstdint>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo {

/// What to estimate. Bounds are in nats with every constant included, and higher is better.
struct Bound {
  enum class Kind { elbo, importance_weighted };

  Kind kind = Kind::elbo;
  std::int64_t k = 1;  ///< Draws in each group, at most 2^24.

  static Bound elbo() { return {}; }
  /// The expected log of the mean of k importance weights.
  static Bound importance_weighted(std::int64_t k) { return {Kind::importance_weighted, k}; }
};

enum class Gradient {
  none,
  reparam,  ///< The derivative of the estimate itself, with its noise held fixed.
};

/// How draws are spread. The draws within a group are always independent of each other.
enum class Sampling {
  iid,
  antithetic,  ///< Groups come in mirrored pairs.
  rqmc,        ///< Groups are Sobol points, in independent scrambles.
};

struct EstimateOptions {
  Bound bound{};
  Gradient gradient = Gradient::reparam;
  /// All draws, at most 2^48. Those left over after whole groups, pairs or scrambles are not made.
  std::int64_t samples = 16384;
  std::uint64_t seed = 0;
  Sampling sampling = Sampling::iid;
  /// Under rqmc, the scrambles that share the draws, at most 1024. More give a surer standard
  /// error; fewer give a smaller one.
  int scrambles = 32;
};

struct Estimate {
  double value = 0;
  /// From independent groups, pairs or scrambles. Infinite if there was only one.
  double standard_error = 0;
  /// Whether to trust the standard error: false if there are too few independent units, or if a few
  /// of them make up most of the variance.
  bool reliable = false;
  std::int64_t samples = 0;      ///< The draws that were made.
  std::vector<double> gradient;  ///< Uphill, in the order of Approximation::parameters().
};

/// Estimates a bound on the model's log evidence, and its gradient in q's parameters.
CUELBO_API Estimate estimate(Context& context, const Model& model, const Approximation& q,
                             const EstimateOptions& options = {});

}  // namespace cuelbo
