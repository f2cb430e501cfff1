// draws -> coefficients -> sums
#pragma once

#include "estimate/draws.hpp"

namespace cuelbo::detail {

/// The result may be non-finite.
Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request);

/// Throws an error that explains a non-finite estimate.
Estimate require_finite(Estimate estimate, Precision precision);

void require_same_dim(const Model& model, const Approximation& q);

}  // namespace cuelbo::detail
