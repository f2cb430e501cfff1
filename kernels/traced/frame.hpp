#pragma once

#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// The arguments of one run of a traced model's program. Its first value rows are its inputs: the
/// unknowns, then the tuned parameters.
struct Frame {
  Index draws = 0;
  Index unknowns = 0;
  Index inputs = 0;
  const double* centre = nullptr;  ///< One for each input.
  Batch deviation;
  Reals data;
  const std::int32_t* indices = nullptr;
  const Index* chosen = nullptr;  ///< If given, the likelihood's loops visit only these rows.
  Index chosen_count = 0;
  double row_weight = 1;  ///< All rows over those that are visited.
  double weight = 1;      ///< Of the whole log likelihood.
  void* scratch = nullptr;
  Index splits = 1;        ///< The blocks that share a draw's terms, as a GPU's executable chooses.
  Index scratch_rows = 0;  ///< In a FrameList, the value rows that each block has room for.

  double* log_weights = nullptr;
  double* log_likelihoods = nullptr;  ///< Optional, and not weighted.
  Batch gradient;
  Batch tuned_gradient;
  Batch outputs;  ///< For a program that has any.

  template <class V>
  [[nodiscard]] CUELBO_INLINE V input(Index row, Index draw) const {
    return (row < unknowns ? deviation.get<V>(row, draw) : V{}) + splat<V>(centre[row]);
  }

  /// How many positions a likelihood's loop visits, and the row at each.
  [[nodiscard]] CUELBO_INLINE Index visited(Index count) const {
    return chosen == nullptr ? count : chosen_count;
  }
  [[nodiscard]] CUELBO_INLINE Index row_at(Index position) const {
    return chosen == nullptr ? position : chosen[position];
  }

  template <class Real>
  [[nodiscard]] CUELBO_INLINE Real* gradient_row(Index row) const {
    return row < unknowns ? gradient.row<Real>(row) : tuned_gradient.row<Real>(row - unknowns);
  }

  CUELBO_INLINE void add_density(Index draw, double prior, double likelihood) const {
    log_weights[draw] += prior + (weight == 0 ? 0 : weight * row_weight * likelihood);
    if (log_likelihoods != nullptr) log_likelihoods[draw] = row_weight * likelihood;
  }
};

/// Frames of programs that have one shape, for one launch. Each block takes a tile at a time.
struct FrameList {
  struct Tile {
    const Frame* frame;
    const Index* numbers;  ///< Its program's lengths and places.
    Index first;           ///< Of a warp's draws.
  };

  const Tile* tiles = nullptr;
  Index count = 0;
  Index blocks = 0;
};

}  // namespace cuelbo::kernels
