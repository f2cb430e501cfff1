// The fused regression kernel on tensor cores. A warp keeps 16 draws' gradient in registers, and
// their coefficients in shared memory, for one slice of the features. Each tile of rows is
// multiplied into predictors, which become slopes where they lie, and are the left operand of the
// product back into the gradient.
//
// A sum may take its terms in any order. So the rows and features that a lane holds are chosen to
// let it read 16 bytes at a time, with no bank conflicts in either product.
// In f64, shared memory limits this kernel before the tensor cores do: by the simulator's count, to
// 97% of their peak.
#pragma once

#include "cuda/regression_grid.hpp"
#include "cuda/row_stream.cuh"
#include "cuda/tensor_cores.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class K, int Rows>
class TensorWarp {
  using Layout = TensorLayout<Real>;
  using Sum = TensorSum<Real>;
  static constexpr int kQuad = Quad<Real>::kSize;
  static constexpr int kBands = Layout::kMostBands;
  static constexpr int kOctets = Rows / 8;

 public:
  /// A lane sees two rows in eight, so its runs span this many tiles.
  static constexpr int kRunTiles = kMaxRunRows / (2 * kOctets);

  __device__ TensorWarp(const RegressionRows& s, const Layout& layout, Real* memory)
      : s_(s),
        layout_(layout),
        deviations_(memory + warp() * layout.warp_numbers() + threadIdx.x % kWarp * kQuad) {
    const int groups = static_cast<int>(blockDim.x) / kWarp / layout.slices;
    const Index first = (Index{blockIdx.x} * groups + warp() / layout.slices) * Layout::kWarpDraws;
    CUELBO_UNROLL
    for (int d = 0; d < 2; ++d) {
      totals_[d].start(s, first + Index{8} * d + g());
      for (int half = 0; half < 2 * layout.bands; ++half) {
        Real quad[kQuad];
        CUELBO_UNROLL
        for (int e = 0; e < kQuad; ++e)
          quad[e] = totals_[d].deviation(s, first_feature() + (4 * half + t()) * kQuad + e);
        write_shared(deviation(d, half), quad);
      }
    }
  }

  __device__ void predict(const RowTile<Real>& tile) {
    const Real* x =
        tile.design + row_of(g()) * layout_.row_stride() + first_feature() + t() * kQuad;
    Sum sums[kOctets];
#pragma unroll 2
    for (int half = 0; half < 2 * layout_.bands; ++half) {
      Real own[2][kQuad];
      read_shared(own[0], deviation(0, half));
      read_shared(own[1], deviation(1, half));
      Real right[kOctets][kQuad];
      CUELBO_UNROLL
      for (int n = 0; n < kOctets; ++n)
        read_shared(right[n], x + 8 * n * layout_.row_stride() + half * 4 * kQuad);
      CUELBO_UNROLL
      for (int e = 0; e < kQuad; e += 2) {
        const typename Sum::Left left(own[0][e], own[1][e], own[0][e + 1], own[1][e + 1]);
        CUELBO_UNROLL
        for (int n = 0; n < kOctets; ++n) sums[n].add(left, right[n][e], right[n][e + 1]);
      }
    }
    CUELBO_UNROLL
    for (int i = 0; i < 4 * kOctets; ++i) cells_[i] = sums[i / 4][i % 4];
  }

  /// Gives each of the warps that share some draws the total of their predictors.
  __device__ void join_slices(Real* exchange) {
    constexpr int kCells = 4 * kOctets;
    Real* own = exchange + warp() * kCells * kWarp + threadIdx.x % kWarp;
    CUELBO_UNROLL
    for (int i = 0; i < kCells; ++i) {
      own[Index{i} * kWarp] = cells_[i];
      cells_[i] = 0;
    }
    __syncthreads();
    for (int other = 0; other < layout_.slices; ++other) {
      CUELBO_UNROLL
      for (int i = 0; i < kCells; ++i) cells_[i] += own[((other - slice()) * kCells + i) * kWarp];
    }
  }

  __device__ void apply_likelihood(const RowTile<Real>& tile) {
    CUELBO_UNROLL
    for (int i = 0; i < 2 * kOctets; ++i) {
      const int row = i / 2 * 8 + row_of(2 * t() + i % 2);
      Real* cell = cells_ + i / 2 * 4 + i % 2;
      if (row < tile.count) {
        const RowOperands<Real> operands = tile.operands[row];
        cell[0] = totals_[0].add(cell[0], operands);
        cell[2] = totals_[1].add(cell[2], operands);
      } else {
        cell[0] = cell[2] = 0;
      }
    }
  }

  __device__ void add_gradient(const RowTile<Real>& tile) {
    const Real* x = tile.design + first_feature() + g() * kQuad;
    CUELBO_UNROLL
    for (int band = 0; band < kBands; ++band) {
      if (band >= layout_.bands) break;
      Sum sums[kQuad];
      CUELBO_UNROLL
      for (int n = 0; n < kOctets; ++n) {
        const typename Sum::Left left(cells_[4 * n], cells_[4 * n + 2], cells_[4 * n + 1],
                                      cells_[4 * n + 3]);
        Real right[2][kQuad];
        CUELBO_UNROLL
        for (int e = 0; e < 2; ++e) {
          read_shared(right[e], x + (8 * n + row_of(2 * t() + e)) * layout_.row_stride() +
                                    band * Layout::kBandFeatures);
        }
        CUELBO_UNROLL
        for (int e = 0; e < kQuad; ++e) sums[e].add(left, right[0][e], right[1][e]);
      }
      CUELBO_UNROLL
      for (int i = 0; i < 4 * kQuad; ++i) slope_[band][i] += sums[i / 4][i % 4];
    }
  }

  __device__ void fold_runs() {
    totals_[0].fold_run();
    totals_[1].fold_run();
  }

  __device__ void fold_slopes(bool first) {
    CUELBO_UNROLL
    for (int d = 0; d < 2; ++d) {
      SlopeCursor sums = totals_[d].slopes(s_, first_feature() + 2 * t() * kQuad, first);
      CUELBO_UNROLL
      for (int band = 0; band < kBands; ++band) {
        if (band >= layout_.bands) break;
        CUELBO_UNROLL
        for (int i = 0; i < 2 * kQuad; ++i)
          sums.fold(slope_[band][i % kQuad * 4 + 2 * d + i / kQuad]);
        sums.skip(Layout::kBandFeatures - 2 * kQuad);
      }
    }
  }

  /// Adds up the four lanes that share each draw.
  __device__ void finish() {
    CUELBO_UNROLL
    for (DrawTotals<Real, K>& own : totals_) {
      CUELBO_UNROLL
      for (int step = 1; step < 4; step *= 2) {
        own.value += __shfl_xor_sync(~0U, own.value, step);
        CUELBO_UNROLL
        for (int k = 0; k < kExtraCount<K>; ++k)
          own.extra_slopes[k] += __shfl_xor_sync(~0U, own.extra_slopes[k], step);
      }
      if (t() == 0 && slice() == 0) own.finish(s_);
    }
  }

 private:
  static __device__ int warp() { return static_cast<int>(threadIdx.x) / kWarp; }
  static __device__ int g() { return static_cast<int>(threadIdx.x) % kWarp / 4; }
  static __device__ int t() { return static_cast<int>(threadIdx.x) % 4; }
  /// Which of eight rows is a given column of the predictors.
  static __device__ int row_of(int column) {
    return column % 2 == 0 ? column / 2 : 4 + (column / 2 ^ 2);
  }
  __device__ int slice() const { return warp() & (layout_.slices - 1); }
  __device__ int first_feature() const { return slice() * layout_.bands * Layout::kBandFeatures; }

  /// A lane's own coefficients for half a band.
  __device__ Real* deviation(int draw, int half) const {
    return deviations_ + (2 * half + draw) * kWarp * kQuad;
  }

  const RegressionRows& s_;
  Layout layout_;
  Real* deviations_;
  DrawTotals<Real, K> totals_[2];
  Real slope_[kBands][4 * kQuad] = {};
  Real cells_[4 * kOctets];  ///< Predictors, and then their slopes.
};

template <class Real, class K, int Rows>
__global__ void __launch_bounds__(kBlockThreads, 1)
    tensor_regression_kernel(const __grid_constant__ RegressionRows s) {
  using Warp = TensorWarp<Real, K, Rows>;
  extern __shared__ __align__(32) unsigned char dynamic_memory[];
  Real* memory = reinterpret_cast<Real*>(dynamic_memory);
  const TensorLayout<Real> layout(s.features);
  const RowStream<Real, Rows> rows(s, memory, layout.row_stride());
  Real* deviations = memory + 2 * layout.tile_numbers(Rows);
  Warp warp(s, layout, deviations);
  const int tiles = rows.tiles();
  constexpr int kFoldTiles = 2 * Warp::kRunTiles;
  for (int t = 0; t < tiles; ++t) {
    const RowTile<Real> tile = rows.take(t);
    warp.predict(tile);
    if (layout.slices > 1)
      warp.join_slices(deviations + blockDim.x / kWarp * layout.warp_numbers());
    warp.apply_likelihood(tile);
    const bool last = t + 1 == tiles;
    if (last || (t + 1) % Warp::kRunTiles == 0) warp.fold_runs();
    if (!s.sums.has_gradient()) continue;
    warp.add_gradient(tile);
    if (last || (t + 1) % kFoldTiles == 0) warp.fold_slopes(t < kFoldTiles);
  }
  warp.finish();
}

template <class Real, class K, int Rows>
Launch plan_tensor(const RegressionRows& s, const RegressionGrid& grid) {
  return {tensor_regression_kernel<Real, K, Rows>, grid.blocks(s), grid.warps * kWarp, s,
          TensorLayout<Real>(s.features).bytes(Rows, grid.warps)};
}

}  // namespace cuelbo::kernels::cuda
