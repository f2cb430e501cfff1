// Which regression kernel runs, and how its draws, features and rows are shared among warps.
#pragma once

#include "cuda/launch.hpp"
#include "cuda/tuning.hpp"

namespace cuelbo::kernels::cuda {

enum class RegressionPath { narrow, tensor, wide };

struct RegressionGrid {
  RegressionPath path;
  Spread spread;
  Index warps;
  Index block_draws;

  [[nodiscard]] Index splits(Index rows, Index draws, const Card& card) const {
    const Index wanted =
        card.multiprocessors * spread.resident_warps / (warps * ceil_div(draws, block_draws));
    return at_least<Index>(at_most(wanted, rows / spread.split_rows), 1);
  }
  [[nodiscard]] dim3 blocks(const RegressionRows& s) const {
    return {blocks_for(s.draws, block_draws), blocks_for(s.sums.splits, 1)};
  }
};

/// The tensor-core kernel's shared memory. A warp takes 16 draws and one slice of the features, of
/// up to four bands of 128 bytes.
template <class Real>
struct TensorLayout {
  static constexpr int kWarpDraws = 16;
  static constexpr int kBandFeatures = 128 / sizeof(Real);
  static constexpr int kMostBands = 4;

  int slices = 1;
  int bands = 0;

  CUELBO_INLINE explicit TensorLayout(Index features) {
    const int all = static_cast<int>(ceil_div(features, kBandFeatures));
    while (slices * kMostBands < all) slices *= 2;
    bands = (all + slices - 1) / slices;
  }

  /// The 32 spare bytes put the rows that one instruction reads in different banks.
  [[nodiscard]] CUELBO_INLINE int row_stride() const {
    return slices * bands * kBandFeatures + kBandFeatures / 4;
  }
  /// Each row also has its observation and centre, padded to four numbers.
  [[nodiscard]] CUELBO_INLINE int tile_numbers(int rows) const { return rows * (row_stride() + 4); }
  [[nodiscard]] CUELBO_INLINE int warp_numbers() const {
    return kWarpDraws * bands * kBandFeatures;
  }
  /// Two tiles, each warp's coefficients, and its partial predictors if warps share them.
  [[nodiscard]] Index bytes(int rows, Index warps) const {
    return (Index{2} * tile_numbers(rows) +
            warps * (warp_numbers() + (slices > 1 ? rows * kWarpDraws : 0))) *
           Index{sizeof(Real)};
  }
};

inline RegressionGrid narrow_grid(Index draws, Index thread_draws, Spread spread) {
  const auto warps = at_most<Index>(ceil_div(draws, kWarp * thread_draws), spread.block_warps);
  return {RegressionPath::narrow, spread, warps, warps * kWarp * thread_draws};
}

template <class Real>
RegressionGrid tensor_grid(Index features, Index draws, Spread spread) {
  const TensorLayout<Real> layout(features);
  const Index groups = at_most(ceil_div(draws, layout.kWarpDraws),
                               at_least<Index>(spread.block_warps / layout.slices, 1));
  return {RegressionPath::tensor, spread, groups * layout.slices, groups * layout.kWarpDraws};
}

inline RegressionGrid wide_grid(Spread spread) {
  return {RegressionPath::wide, spread, kBlockThreads / kWarp, kTileColumns};
}

template <class Real>
bool tensor_fits(Index features, int tile_rows, int block_warps, const Card& card) {
  const TensorLayout<Real> layout(features);
  const int warps = at_least(block_warps, layout.slices);
  return warps <= kBlockThreads / kWarp && layout.bytes(tile_rows, warps) <= card.shared_bytes;
}

template <class Real>
RegressionGrid choose_grid(Index features, Index draws, const Card& card) {
  if (features <= kNarrowFeatures<Real>)
    return narrow_grid(draws, kNarrowThreadDraws<Real>, kNarrowSpread);
  // Smaller blocks suit cards with little shared memory. Under four warps would idle a scheduler.
  for (Spread spread = kTensorSpread; spread.block_warps >= 4; spread.block_warps /= 2) {
    if (tensor_fits<Real>(features, kTensorTileRows<Real>, spread.block_warps, card))
      return tensor_grid<Real>(features, draws, spread);
  }
  return wide_grid(kWideSpread);
}

}  // namespace cuelbo::kernels::cuda
