// How the groups are shared out, so that few draws still occupy a device.
#pragma once

#include <vector>

#include "models/common/support.hpp"

namespace cuelbo::detail {

struct GroupSplits {
  std::vector<kernels::GroupSplit> splits;  ///< Those with the same crew are together.
  Index scratch_numbers = 0;                ///< For each draw.
  Index width = 0;                          ///< The draws to take at once.
};

/// `group_rows` has each group's first row, and then the end. `capacity` is a chunk's draws.
GroupSplits split_groups(const Backend& backend, std::span<const Index> group_rows, Index dim,
                         Index capacity);

/// How many of a GPU's threads share a group of this many rows, when draws are few.
Index widest_crew(Index rows, Index dim);

}  // namespace cuelbo::detail
