#pragma once

#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

struct PairedDraws {
  Integral integral;
  std::optional<Bounds> bounds{};  ///< The normal's, if the same draws could give them.
};

/// Importance sampling from the density's own normal, in antithetic pairs. It gives nothing unless
/// the weights show that the posterior is nearly that normal.
std::optional<PairedDraws> sample_pairs(const Job& job, const Located& density,
                                        const Budget& budget, bool wants_bounds);

}  // namespace cuelbo::detail
