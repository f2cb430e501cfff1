#pragma once

#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

class Session;

/// Refuses a model that cannot be fitted with these options, without doing any work.
void check_fit(const Model& model, const FitOptions& options);

/// `fit`, for a session that no Context owns. It does not look for conflicts with the priors.
Fit fit_on(Session& session, const Model& model, const FitOptions& options);

}  // namespace cuelbo::detail
