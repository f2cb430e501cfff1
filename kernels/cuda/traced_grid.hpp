// How a traced model's work is shared among warps and blocks.
#pragma once

#include <algorithm>
#include <bit>

#include "cuda/tuning.hpp"
#include "traced/frame.hpp"
#include "traced/program.hpp"

namespace cuelbo::kernels::cuda {

inline bool has_action(const Loop& loop, Action action) {
  return std::ranges::find(loop.body, action, &Instruction::action) != loop.body.end();
}

/// Blocks may split the terms' loops, and each repeats all the others. A program's value and its
/// gradient have the same grid, so the gradient's scratch serves both.
class TracedGrid {
 public:
  explicit TracedGrid(const Program& program) : repeated_(program.rows) {
    Index longest = 0;
    for (const Loop& loop : program.loops) {
      longest = std::max(longest, loop.count);
      if (has_action(loop, Action::add_term)) {
        Index& own = loop.likelihood ? longest_likelihood_ : longest_prior_;
        own = std::max(own, loop.count);
      } else if (has_action(loop, Action::store_sum) || has_action(loop, Action::store_max)) {
        repeated_ += loop.count;
      }
    }
    const Index wanted = std::min(longest / kTracedWarpRows, kTracedAdjointRows / program.rows);
    warps_ = static_cast<Index>(
        std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(wanted, 1, kTracedWarps))));
  }

  /// The value rows that a block has room for. A split leaves its two sums there.
  static Index rows_of(const Program& program) { return std::max<Index>(program.rows, 2); }

  /// In a block.
  [[nodiscard]] Index warps() const { return warps_; }

  /// A split has a whole run for each warp, and no fewer positions than it repeats.
  [[nodiscard]] Index most_splits(const Frame& frame = {}) const {
    const Index visited = std::min(frame.visited(longest_likelihood_), longest_likelihood_);
    return std::max<Index>(
        std::max(longest_prior_, visited) / std::max(warps_ * kTracedRunRows, repeated_), 1);
  }

 private:
  Index warps_ = 1;
  Index longest_prior_ = 0;
  Index longest_likelihood_ = 0;
  Index repeated_;  ///< The rows that are stored, and the positions that are reduced to one.
};

}  // namespace cuelbo::kernels::cuda
