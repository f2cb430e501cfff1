#pragma once

#include "infer/common/latent_field.hpp"
#include "models/mixed/mixed_data.hpp"

namespace cuelbo::detail {

/// Both must outlive it.
std::unique_ptr<ScoredField> effects_given_scales(const Job& job, const MixedData& data);

}  // namespace cuelbo::detail
