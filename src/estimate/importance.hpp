#pragma once

#include <span>

#include "cuelbo/fit.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// What the draws behind a reliable evidence must be worth.
inline constexpr double kLeastEffectiveDraws = 100;
/// The highest k-hat at which uneven weights are trusted.
inline constexpr double kMostParetoK = 0.7;

struct WeightsReport {
  Evidence evidence;  ///< The log mean weight with its error, Pareto diagnostics and verdict.
  Index zero_weights = 0;
  Index tail_length = 0;  ///< How many of the largest weights k-hat rests on.
  /// Hill's estimate of the tail index from those: their mean log ratio to the next largest.
  double hill = 0;
};

/// For log weights in the back end's memory. Minus infinity is a weight of 0; NaN and plus infinity
/// are refused.
WeightsReport summarise_weights(Workspace& workspace, const double* log_weights, Index count);

/// The same on the host.
Evidence summarise_weights(std::span<const double> log_weights);

/// Replaces the largest of these finite log weights by their fitted Pareto quantiles, and returns
/// k-hat. It works on the host.
std::optional<double> smooth_log_weights(std::span<double> log_weights);

/// The importance-weighted bound over whole groups, on the host. It is the ELBO at k = 1.
Estimate bound_of_weights(std::span<const double> log_weights, Index k);

}  // namespace cuelbo::detail
