#pragma once

#include <optional>

#include "core/session.hpp"
#include "families/normal.hpp"

namespace cuelbo::detail {

/// On counts with little overdispersion, negbin's posterior has a peak and then a shelf that runs
/// out to the Poisson limit, which no t about the peak covers. If a pilot finds weight on that
/// shelf, this is a mixture proposal that reaches along it.
std::optional<Distribution> reach_poisson_limit(Session& session, const Model& model,
                                                const Normal& fitted, std::uint64_t seed);

}  // namespace cuelbo::detail
