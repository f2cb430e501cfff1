// Importance sampling of a density, from any member of a family.
#pragma once

#include "families/distribution.hpp"
#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

Integral sample_density(Session& session, const Model& model, const Distribution& proposal,
                        const Budget& budget, std::uint64_t seed);

/// Draws of q with equal weights, but for those where the model has no density.
Posterior take_as_posterior(Session& session, const Model& model, const Distribution& q,
                            std::uint64_t seed);

}  // namespace cuelbo::detail
