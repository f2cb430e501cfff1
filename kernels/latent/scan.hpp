// A recurrence over a long series, as an associative scan. Time is cut into blocks, and each
// block's steps multiply out to one small matrix that acts on a row vector. The products of those
// matrices give the state at every block's edge, so that the blocks can then be walked in parallel.
// A state matters only up to its scale, so the matrices are kept near 1 and never underflow.
#pragma once

#include "latent/common.hpp"

namespace cuelbo::kernels {

inline constexpr int kLargestScanOrder = 6;

/// One draw's block, which is the work of a thread or a lane.
struct TimeBlock {
  Index number;
  Index draw;
  Index first;
  Index end;
};

/// A stage with a "draw" for each of `count` blocks of each of `sets` draws. Its `rows` are the
/// steps in a block.
struct BlockStage : LongStage {
  Index steps = 0;
  Index count = 1;
  Index sets = 0;
  Index stride = 0;  ///< The sets, padded.

  [[nodiscard]] CUELBO_INLINE TimeBlock block_of(Index cell) const {
    const Index number = cell / stride;
    return {number, cell % stride, number * rows, at_most((number + 1) * rows, steps)};
  }
};

template <class V, int K>
using SquareMatrix = Array<Array<V, K>, K>;

/// The sum of the entries' sizes.
template <class V, int K>
CUELBO_INLINE V size_of_entries(const Array<V, K>& row) {
  V size = abs(row[0]);
  CUELBO_UNROLL
  for (int j = 1; j < K; ++j) size += abs(row[j]);
  return size;
}

template <class V, int K>
CUELBO_INLINE Array<V, K> scaled(Array<V, K> row, V factor) {
  CUELBO_UNROLL
  for (int j = 0; j < K; ++j) row[j] *= factor;
  return row;
}

template <class V, int K>
CUELBO_INLINE SquareMatrix<V, K> identity_matrix() {
  SquareMatrix<V, K> matrix{};
  CUELBO_UNROLL
  for (int i = 0; i < K; ++i) matrix[i][i] = splat<V>(1);
  return matrix;
}

/// Takes each row through a linear map, and then brings the whole back to size 1.
template <class V, int K, class Map>
CUELBO_INLINE void map_rows(SquareMatrix<V, K>& matrix, const Map& map) {
  V size{};
  CUELBO_UNROLL
  for (int i = 0; i < K; ++i) {
    matrix[i] = map(matrix[i]);
    size += size_of_entries(matrix[i]);
  }
  const V share = 1 / size;
  CUELBO_UNROLL
  for (int i = 0; i < K; ++i) matrix[i] = scaled(matrix[i], share);
}

/// A row times a matrix that is stored row after row.
template <class V, int K>
CUELBO_INLINE Array<V, K> times(const Array<V, K>& row, DrawScratch<V> matrix) {
  Array<V, K> product{};
  CUELBO_UNROLL
  for (int i = 0; i < K * K; ++i) product[i % K] += row[i / K] * matrix.get(i);
  return product;
}

/// A matrix for each cell of a BlockStage, in the order in which a recurrence meets the blocks.
struct BlockMatrices {
  double* numbers = nullptr;
  int order = 0;
  bool backward = false;

  template <class V>
  [[nodiscard]] CUELBO_INLINE DrawScratch<V> of(Index cell) const {
    return {numbers, Index{order} * order, cell};
  }
  template <class V, int K>
  CUELBO_INLINE void put(Index cell, const SquareMatrix<V, K>& matrix,
                         bool transposed = false) const {
    CUELBO_UNROLL
    for (int i = 0; i < K * K; ++i)
      of<V>(cell).set(i, transposed ? matrix[i % K][i / K] : matrix[i / K][i % K]);
  }
  [[nodiscard]] CUELBO_INLINE Index cell_of(const BlockStage& stage, const TimeBlock& block) const {
    return (backward ? stage.count - 1 - block.number : block.number) * stage.stride + block.draw;
  }

  /// Once they are joined: the state in which the recurrence reaches a block from `start`.
  template <class V, int K>
  [[nodiscard]] CUELBO_INLINE Array<V, K> reach(const BlockStage& stage, const TimeBlock& block,
                                                const Array<V, K>& start) const {
    const Index before = cell_of(stage, block) - stage.stride;
    return before < 0 ? start : times(start, of<V>(before));
  }
};

/// One round of a Kogge-Stone scan. If each matrix is the product of the last `span` blocks' own,
/// each of the joined ones is that of the last kRadix times as many.
struct JoinBlocks : BlockStage {
  /// A launch costs about as much as this many products in a row.
  static constexpr Index kRadix = 8;

  Index span = 1;
  BlockMatrices matrices;
  BlockMatrices joined;

  template <class V, int K = 1>
  CUELBO_INLINE void at(Index cell) const {
    if (matrices.order == K) {
      if (cell % stride < sets) join<V, K>(cell);
    } else if constexpr (K < kLargestScanOrder) {
      at<V, K + 1>(cell);
    }
  }

 private:
  template <class V, int K>
  CUELBO_INLINE void join(Index cell) const {
    const Index gap = span * stride;
    Index next = cell - at_most(cell / gap, kRadix - 1) * gap;
    SquareMatrix<V, K> product;
    CUELBO_UNROLL
    for (int i = 0; i < K * K; ++i) product[i / K][i % K] = matrices.of<V>(next).get(i);
    for (next += gap; next <= cell; next += gap) {
      const DrawScratch<V> factor = matrices.of<V>(next);
      map_rows(product, [&](const Array<V, K>& row) { return times(row, factor); });
    }
    joined.put(cell, product);
  }
};

/// Adds up the `width` blocks' parts of each result of each of `sets` draws.
struct SumBlocks : TeamStage {
  Index sets = 0;
  Batch parts;   ///< With a column for each cell.
  Batch totals;  ///< Its stride is that of the cells.

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const double* own = parts.row<double>(item / sets) + item % sets;
    const double total = team.sum(width, [&](auto at) {
      auto part = at.constant(0);
      for (int lane = 0; lane < kLanes<decltype(part)>; ++lane)
        set_lane(part, lane, own[(at.index + lane) * totals.stride]);
      return part;
    });
    if (team.leads()) totals.set(item / sets, item % sets, total);
  }
};

}  // namespace cuelbo::kernels
