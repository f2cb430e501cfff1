// Why a result is not finite.
#pragma once

#include "estimate/draws.hpp"

namespace cuelbo::detail {

bool is_finite(const Estimate& estimate);

/// Throws an error that names the cause. It returns only if a user's model gave draws no weight.
void explain_non_finite(Session& session, const Model& model, const Distribution& q,
                        const Request& request, const Estimate& estimate);

/// Describes the first draw whose log density is NaN or plus infinity, if there is one. `first`
/// draws came before the chunk.
std::string find_fault(const Model& model, std::span<const double> centre,
                       const WeightedDraws& chunk, Index first);

/// Gives such draws no weight, and counts them.
Index silence_faults(std::span<double> log_weights);

}  // namespace cuelbo::detail
