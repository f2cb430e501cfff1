// Integrates a Gaussian process's hyperparameters by adaptive importance sampling.
#pragma once

#include "models/gp/hyper_proposal.hpp"
#include "models/gp/hyperparameters.hpp"
#include "models/gp/process_ladder.hpp"

namespace cuelbo::detail {

struct HyperPosterior {
  std::vector<Hyperparameters> draws;  ///< A few, of equal weight.
  double slack = 0;                    ///< The posterior mean of the process's.
};

/// Gives `fit` its bounds, its evidence and its posterior, with the slack left to the caller. It
/// may move up the ladder, and leaves the process there anchored.
HyperPosterior integrate_hyperparameters(ProcessLadder& ladder, const HyperSpace& space,
                                         std::vector<WeightedNormal> modes,
                                         const FitOptions& options, Fit& fit);

}  // namespace cuelbo::detail
