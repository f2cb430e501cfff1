#pragma once

#include "core/session.hpp"
#include "families/normal.hpp"
#include "infer/common/budget.hpp"

namespace cuelbo::detail {

/// A multivariate t for importance sampling, adapted from a fitted normal by rounds of pilot draws.
Distribution adapt_proposal(Session& session, const Model& model, Normal start,
                            const Budget& budget, std::uint64_t seed);

}  // namespace cuelbo::detail
