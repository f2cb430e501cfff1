#pragma once

#include "core/findings.hpp"
#include "core/session.hpp"

namespace cuelbo::detail {

/// A finding for each of the user's priors that the data conflict with, the worst first.
Findings find_prior_conflicts(Session& session, const Model& model,
                              std::span<const Marginal> posterior);

/// The posterior of a quick fit.
std::vector<Marginal> rough_posterior(Session& session, const Model& model);

}  // namespace cuelbo::detail
