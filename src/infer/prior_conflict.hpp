#pragma once

#include "core/session.hpp"

namespace cuelbo::detail {

/// A warning for each of the user's priors that the data conflict with, the worst first.
std::vector<std::string> describe_prior_conflicts(Session& session, const Model& model,
                                                  std::span<const Marginal> posterior);

/// The posterior of a quick fit, for Target::data_estimates.
std::vector<Marginal> rough_posterior(Session& session, const Model& model);

}  // namespace cuelbo::detail
