#pragma once

#include "infer/common/budget.hpp"
#include "infer/common/slots.hpp"

namespace cuelbo::detail {

/// Importance sampling in rounds, the first of `first` draws, until the evidence meets the budget's
/// target or its draws run out. `extend_to` gives the evidence of so many draws in all.
Evidence sample_in_rounds(const Budget& budget, Index first,
                          const std::function<Evidence(Index total)>& extend_to);

/// The same on the host. `extend` appends so many more to `log_weights`.
Evidence sample_in_rounds(const Budget& budget, Index first, const std::vector<double>& log_weights,
                          const std::function<void(Index count)>& extend);

}  // namespace cuelbo::detail
