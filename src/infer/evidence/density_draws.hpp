// Importance sampling of a density, from any member of a family.
#pragma once

#include "families/distribution.hpp"
#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

Integral sample_density(Session& session, const Model& model, const Distribution& proposal,
                        const Budget& budget, std::uint64_t seed);

/// Makes the posterior that of the normal about the fit's density, or else of q, where the model
/// has a density.
void summarise_by_normal(const Job& job, const Fitted& fitted, Integral& integral);

}  // namespace cuelbo::detail
