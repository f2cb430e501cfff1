// How far a prior is from an estimate or a posterior.
#pragma once

#include "cuelbo/fit.hpp"
#include "formula/prior.hpp"

namespace cuelbo::detail {

/// sqrt(2 x the least that the prior and the data lose by meeting). For a normal prior this is the
/// distance between the two means, over the sd of their difference.
double sds_apart(const Prior& prior, const Marginal& estimate);

/// Whether no posterior is either far out in its prior, or so wide that the prior shapes it.
bool are_unstrained(std::span<const StatedPrior> priors, std::span<const Marginal> posterior);

}  // namespace cuelbo::detail
