#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo {

/// What to estimate. Bounds are in nats with every constant included, and higher is better.
struct Bound {
  enum class Kind {
    elbo,
    importance_weighted,
    miwae,
    ciwae,
    piwae,
    renyi,
    jackknife,
    thermodynamic,
    cubo,
    beta_weighted,
    annealed,
  };

  Kind kind = Kind::elbo;
  std::int64_t k = 1;    ///< Draws in each group, at most 2^24.
  double parameter = 0;  ///< The last argument of the functions below that take one more.

  static Bound elbo() { return {}; }
  /// The expected log of the mean of k importance weights.
  static Bound importance_weighted(std::int64_t k) { return {Kind::importance_weighted, k}; }
  /// The same, averaged over M = samples / k groups.
  static Bound miwae(std::int64_t k) { return {Kind::miwae, k}; }
  /// beta x the ELBO + (1 - beta) x the importance-weighted bound.
  static Bound ciwae(std::int64_t k, double beta) { return {Kind::ciwae, k, beta}; }
  /// MIWAE for q. The model's objective, which pools all the draws, is one of the result's parts.
  static Bound piwae(std::int64_t k) { return {Kind::piwae, k}; }
  /// VR-IWAE: the importance-weighted bound at alpha = 0, tending to the ELBO as alpha nears 1.
  static Bound renyi(std::int64_t k, double alpha) { return {Kind::renyi, k, alpha}; }
  /// The importance-weighted bound with its bias of order 1 / k removed.
  static Bound jackknife(std::int64_t k) { return {Kind::jackknife, k}; }
  /// The left Riemann sum along the geometric path, with knots at (j / steps)^2.
  static Bound thermodynamic(std::int64_t k, int steps) {
    return {Kind::thermodynamic, k, static_cast<double>(steps)};
  }
  /// log E[w^n] / n, from all the draws as one group.
  static Bound cubo(double n = 2) { return {Kind::cubo, 1, n}; }
  /// E log p(x | z) - beta KL(q, prior).
  static Bound beta_weighted(double beta) { return {Kind::beta_weighted, 1, beta}; }
  /// beta E log p(x | z) - KL(q, prior).
  static Bound annealed(double beta) { return {Kind::annealed, 1, beta}; }
};

/// How a value stands to the log evidence, in expectation.
enum class Meaning { lower_bound, upper_bound, estimate, training_objective };

/// All but gumbel are unbiased. Combinations that would not be are refused.
enum class Gradient {
  none,
  reparam,     ///< The derivative of the estimate itself, with its noise held fixed.
  stl,         ///< Sticking the landing, for the ELBO.
  dreg,        ///< Doubly reparameterised.
  score,       ///< The score function, with no baseline.
  rloo,        ///< The score function with a leave-one-out baseline, for the ELBO.
  vimco,       ///< The same for importance-weighted bounds.
  linearised,  ///< reparam, less a linear model of log p's gradient. For the ELBO of a normal q.
  local,       ///< Fresh noise for each row of a regression. For the ELBO of a normal q.
  exact,       ///< A sum over every outcome of a discrete q, up to 2^24 of them. For the ELBO.
  gumbel,      ///< The Gumbel-softmax relaxation of a discrete q. For the ELBO, and biased.
};

/// How draws are spread. The draws within a group are always independent of each other.
enum class Sampling {
  iid,
  antithetic,  ///< Groups come in mirrored pairs.
  rqmc,        ///< Groups are Sobol points, in independent scrambles.
};

struct EstimateOptions {
  Bound bound{};
  /// If unset: reparam, or vimco for a discrete q.
  std::optional<Gradient> gradient{};
  /// All draws: a multiple of k, at most 2^48. Groups left over after whole pairs or scrambles are
  /// not made. 0 takes about 16,384, in at least 32 groups.
  std::int64_t samples = 0;
  std::uint64_t seed = 0;
  Sampling sampling = Sampling::iid;
  /// Under rqmc, the scrambles that share the draws, at most 1024. More give a surer standard
  /// error; fewer give a smaller one.
  int scrambles = 32;
  /// Use a normal q's exact entropy in the ELBO, instead of the mean of -log q.
  bool exact_entropy = false;
  /// Also report the ELBO's expected log likelihood and KL to the prior.
  bool split = false;
  /// Also report the bound at K = 1, 2, 4, ... up to k, from the same draws.
  bool curve = false;
  /// If not 0, the ELBO is estimated from random subsets of this many rows,
  std::int64_t batch_rows = 0;
  /// and the draws are shared among this many subsets, whose spread gives the standard error.
  int batches = 16;
  /// Of the gumbel gradient. A lower one has less bias and more variance.
  double temperature = 0.5;
};

/// A further result, with its name.
struct Figure {
  std::string name;
  double value = 0;
  double standard_error = 0;
};

struct CurvePoint {
  std::int64_t k = 0;
  double value = 0;
  double standard_error = 0;
};

struct Estimate {
  /// Minus infinity if a user's model has no density where q draws, in a way that the bound cannot
  /// absorb. The error is then infinite and the gradients are empty.
  double value = 0;
  /// From independent groups, pairs or scrambles. Infinite if there was only one.
  double standard_error = 0;
  /// Whether to trust the standard error: false if there are too few independent units, or if a few
  /// of them make up most of the variance.
  bool reliable = false;
  std::int64_t samples = 0;      ///< The draws that were made.
  std::vector<double> gradient;  ///< Uphill, in the order of Approximation::parameters().
  Meaning meaning = Meaning::lower_bound;
  /// For CUBO, the tail index of w^n. If it is high, the estimate is too low and is not reliable.
  std::optional<double> pareto_k{};
  /// Any of "expected_log_likelihood", "kl_to_prior" and "model_objective", or with the exact
  /// gradient, "kl_to_posterior" and "log_evidence".
  std::vector<Figure> parts{};
  std::vector<CurvePoint> curve{};
  std::vector<double> tuned_gradient{};  ///< Uphill, in Model::tuned().
  bool biased = false;    ///< Whether the value and the gradient are those of a relaxation.
  Placement placement{};  ///< Of an estimate that is not part of a larger result.
};

/// Estimates a bound on the model's log evidence, and its gradient in q's parameters.
CUELBO_API Estimate estimate(Context& context, const Model& model, const Approximation& q,
                             const EstimateOptions& options = {});

}  // namespace cuelbo
