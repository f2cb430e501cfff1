#pragma once

#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// `fit`, for a session that no Context owns.
Fit fit_on(Session& session, const Model& model, const FitOptions& options);

/// Refuses a model with more unknowns than the usual method takes.
void require_few_unknowns(const Model& model);

/// The usual method, whether or not the model has its own.
Fit fit_continuous(Session& session, const Model& model, const FitOptions& options);

}  // namespace cuelbo::detail
