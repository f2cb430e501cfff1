#pragma once

#include <optional>

#include "core/session.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// Where the fit starts, if the model or the options call for a discrete q.
std::optional<Distribution> discrete_start(const Model& model, const FitOptions& options);

/// By coordinate ascent if the outcomes are few enough to list, and else by natural gradients.
Fit fit_discrete(Session& session, const Model& model, const Distribution& start,
                 const FitOptions& options);

}  // namespace cuelbo::detail
