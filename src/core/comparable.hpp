#pragma once

#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// Refuses two models whose evidence is not the probability of the same thing.
void require_comparable(const ModelInfo& a, const ModelInfo& b);

}  // namespace cuelbo::detail
