// A fit's posterior in the user's units: its summary, and its draws.
#pragma once

#include "core/pointwise.hpp"
#include "infer/common/posterior.hpp"

namespace cuelbo::detail {

/// Sets the summary, and what the draws are worth, from the rest of the fit.
void summarise_posterior(Fit& fit);

/// Refuses a fit that has no draws, and says why.
const WeightedSample& sample_of(const Fit& fit);

/// The model's unknowns at the fit's draws, as columns. A mixed model's effects follow them.
Matrix unknowns_of(const Fit& fit);

/// Refuses a model that has no term for each row. `purpose` names what needs one.
const Pointwise& pointwise_of(const Model& model, std::string_view purpose);

}  // namespace cuelbo::detail
