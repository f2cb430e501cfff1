// Randomised quasi-Monte Carlo for a posterior of a few unknowns with one mode.
#pragma once

#include "infer/evidence/log_density.hpp"

namespace cuelbo::detail {

struct StretchedIntegral {
  Evidence evidence{};
  double elbo = 0;  ///< Of the normal with about the posterior's moments.
  double elbo_error = 0;
  std::vector<Marginal> posterior{};
  double highest = 0;  ///< The log density of any draw.
  Normal shape{};      ///< The normal that was stretched,
  double reach = 0;    ///< and the distance, in its sds, beyond which there were very few draws.
};

/// Importance sampling from a normal whose radius is stretched, to give it a t's tails. Unlike a t,
/// that is a smooth map of as many normal draws as there are unknowns, so Sobol points keep their
/// gain. Gives nothing if some draw has no density, or the weights are hopeless.
std::optional<StretchedIntegral> integrate_stretched(const Job& job, LogDensity& density,
                                                     Normal shape);

}  // namespace cuelbo::detail
