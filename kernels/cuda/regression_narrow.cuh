// The fused regression kernel for few features. A thread keeps its draws' coefficients and gradient
// in registers, and the block streams tiles of rows through shared memory, where every read is a
// broadcast. Linear predictors and slopes never leave registers.
#pragma once

#include "cuda/regression_grid.hpp"
#include "cuda/row_stream.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class K, int Width, int Draws, bool Gradient>
__global__ void __launch_bounds__(kBlockThreads, 1)
    narrow_regression_kernel(const __grid_constant__ RegressionRows s) {
  static_assert(kNarrowTileRows <= kMaxRunRows);
  __shared__ alignas(32) Real memory[2 * kNarrowTileRows * (Width + 4)];
  const RowStream<Real, kNarrowTileRows> rows(s, memory, Width);

  DrawTotals<Real, K> totals[Draws];
  Real deviation[Draws][Width];
  Real slope[Draws][Width] = {};
  CUELBO_UNROLL
  for (int d = 0; d < Draws; ++d) {
    totals[d].start(s, (Index{blockIdx.x} * Draws + d) * blockDim.x + threadIdx.x);
    CUELBO_UNROLL
    for (int j = 0; j < Width; ++j) deviation[d][j] = totals[d].deviation(s, j);
  }

  for (int t = 0; t < rows.tiles(); ++t) {
    const RowTile<Real> tile = rows.take(t);
    // The logistic term is short enough for the loop's own instructions to count.
#pragma unroll(kHasDivisor<K>&& Width == 8 ? 4 : 1)
    for (int i = 0; i < tile.count; ++i) {
      Real x[Width];
      read_shared(x, tile.design + i * Width);
      const RowOperands<Real> operands = tile.operands[i];
      CUELBO_UNROLL
      for (int d = 0; d < Draws; ++d) {
        Real change = x[0] * deviation[d][0];
        CUELBO_UNROLL
        for (int j = 1; j < Width; ++j) change += x[j] * deviation[d][j];
        const Real row_slope = totals[d].add(change, operands);
        CUELBO_UNROLL
        for (int j = 0; j < (Gradient ? Width : 0); ++j) slope[d][j] += x[j] * row_slope;
      }
    }
    CUELBO_UNROLL
    for (int d = 0; d < Draws; ++d) totals[d].fold_run();
    if ((t + 1) % kNarrowFoldTiles != 0 && t + 1 < rows.tiles()) continue;
    CUELBO_UNROLL
    for (int d = 0; d < (Gradient ? Draws : 0); ++d) {
      SlopeCursor sums = totals[d].slopes(s, 0, t < kNarrowFoldTiles);
      CUELBO_UNROLL
      for (int j = 0; j < Width; ++j) sums.fold(slope[d][j]);
    }
  }
  CUELBO_UNROLL
  for (int d = 0; d < Draws; ++d) totals[d].finish(s);
}

template <class Real, class K, int Width, int Draws>
Launch plan_narrow(const RegressionRows& s, const RegressionGrid& grid) {
  return {s.sums.has_gradient() ? narrow_regression_kernel<Real, K, Width, Draws, true>
                                : narrow_regression_kernel<Real, K, Width, Draws, false>,
          grid.blocks(s), grid.warps * kWarp, s};
}

}  // namespace cuelbo::kernels::cuda
