#pragma once

#include "core/predictive.hpp"
#include "core/response_law.hpp"
#include "cuelbo/fit.hpp"
#include "models/traced/law.hpp"

namespace cuelbo::detail {

using LawPointer = std::shared_ptr<const ResponseLaw>;

LawPointer make_law(const ResponseForm& form);

/// What a fit keeps of its law, which with its design gives the law again.
Predictive keep_law(std::string kind, const ResponseForm& form);
LawPointer law_of(const Fit& fit);

// Which forms a likelihood can take.
bool can_be_censored(const LikelihoodTraits& traits);
bool can_be_zero_inflated(const LikelihoodTraits& traits);

/// Each row's log density, times its weight.
Value weighted_log_density(const ResponseLaw& law, const ObservedRows& rows,
                           ResponseLaw::Values etas, ResponseLaw::Values nuisances);

}  // namespace cuelbo::detail
