#pragma once

#include "estimate/session.hpp"
#include "fit/budget.hpp"
#include "fit/normal.hpp"

namespace cuelbo::detail {

/// A multivariate t for importance sampling, adapted from a fitted normal by rounds of pilot draws.
LocationScale adapt_proposal(Session& session, const Model& model, Normal start,
                             const Budget& budget, std::uint64_t seed);

}  // namespace cuelbo::detail
