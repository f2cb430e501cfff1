#pragma once

#include "sweep/ranking.hpp"

namespace cuelbo::detail {

/// Over the models that hold nearly all the probability. Empty if their coefficients do not mean
/// the same. Every process must call it.
std::vector<AveragedCoefficient> average_coefficients(ScoredModels& scored, const Ranking& ranking);

}  // namespace cuelbo::detail
