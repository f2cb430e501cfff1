// How much work a sweep gives each model.
#pragma once

#include "runtime/backend.hpp"
#include "sweep/score.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

/// Whether models that the batched kernels cannot take get a quick look before any fit.
bool looks_quickly(const Space& space);

/// For the models that screening could not score, when `scored` models have been screened.
Effort first_fit(const Space& space, Index scored);

/// The effort that a model should have next, if any.
std::optional<Effort> next_effort(const Score& score, bool matters, bool hopeless,
                                  double target_error);

/// How many models are worth giving a device at once.
Index least_share(Effort effort, const Backend& backend, const Space& space);

}  // namespace cuelbo::detail
