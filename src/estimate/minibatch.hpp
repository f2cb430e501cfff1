#pragma once

#include "estimate/draws.hpp"

namespace cuelbo::detail {

/// Shares a request's draws among random subsets of the rows. Draws on one subset share its luck,
/// so the subsets are the independent units from which the error comes.
Estimate average_minibatches(Index rows, const Request& request,
                             const std::function<Estimate(Request)>& run);

}  // namespace cuelbo::detail
