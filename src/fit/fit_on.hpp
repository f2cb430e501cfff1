#pragma once

#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// `fit`, for a session that no Context owns.
Fit fit_on(Session& session, const Model& model, const FitOptions& options);

/// The usual method, whether or not the model has its own.
Fit fit_continuous(Session& session, const Model& model, const FitOptions& options);

}  // namespace cuelbo::detail
