// The passes that make up an estimate.
#pragma once

#include "estimate/draws.hpp"

namespace cuelbo::detail {

/// The result may be non-finite, as an optimiser's trial may.
Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request);

/// The result is finite, or `vanished`. Anything else is an error that explains it.
Estimate run_vetted(Session& session, const Model& model, const Distribution& q,
                    const Request& request);

/// A baseline for a mixture's choice of component, from a few other draws, if one is needed.
std::optional<double> pilot_baseline(Session& session, const Model& model, const Distribution& q,
                                     const Request& request);

/// Refuses a model that has no density, or whose density is not over q's unknowns.
void require_same_dim(const Model& model, const Approximation& q);

/// `options` has its number of samples.
Workload estimate_workload(const Model& model, const Approximation& q,
                           const EstimateOptions& options);

}  // namespace cuelbo::detail
