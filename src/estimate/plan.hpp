#pragma once

#include "cuelbo/estimate.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// How an estimate's draws are divided. A span is the whole groups whose log weights are held at
/// once. It is one chunk, unless a single group (or antithetic pair) is larger than a chunk.
struct Plan {
  Index k = 1;
  Index groups = 0;
  Index unit_groups = 1;  ///< Groups in each independent unit: 1, a pair, or a scramble.
  Index span_groups = 0;
  Index capacity = 0;  ///< Draws in a full chunk.

  [[nodiscard]] Index samples() const { return groups * k; }
  [[nodiscard]] Index spans() const { return kernels::ceil_div(groups, span_groups); }
  [[nodiscard]] kernels::Share span(Index index) const {
    return kernels::share_of(index, span_groups, groups);
  }
};

/// Refuses a count of draws that would leave part of a group over.
/// Refuses a caller's options if one is out of range, or if the draws are not whole groups.
void check_draws(const EstimateOptions& options);

/// The options have passed make_recipe. `chunk_draws` is a multiple of the draw padding.
Plan make_plan(const EstimateOptions& options, Index chunk_draws);

}  // namespace cuelbo::detail
