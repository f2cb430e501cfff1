// The modes of a Gaussian process's hyperparameters. A short and a long lengthscale can each be
// one: a cycle is either signal or noise.
#pragma once

#include "models/gp/hyper_proposal.hpp"
#include "models/gp/hyperparameters.hpp"
#include "models/gp/process_ladder.hpp"

namespace cuelbo::detail {

/// A normal at each mode that matters, the heaviest first. It leaves the ladder on a rung that
/// suits them all, and gives `fit` the trace of the best climb. `has_noise` says whether the
/// dispersion is in the response's units.
std::vector<WeightedNormal> find_modes(ProcessLadder& ladder, const HyperSpace& space,
                                       bool has_noise, const FitOptions& options, Fit& fit);

}  // namespace cuelbo::detail
