#pragma once

#include "core/session.hpp"
#include "cuelbo/compare.hpp"

namespace cuelbo::detail {

/// Sets how far the ranked models' evidences, and their ranking, depend on the priors' widths.
void check_sensitivity(Session& session, const std::vector<Model>& models,
                       const FitOptions& options, Comparison& comparison);

}  // namespace cuelbo::detail
