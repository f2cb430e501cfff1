// The fused regression kernel for few features. A thread keeps its draws' coefficients and gradient
// in registers, and the block streams tiles of rows through shared memory, where every read is a
// broadcast. Linear predictors and slopes never leave registers.
#pragma once

#include "cuda/tile.cuh"
#include "stages/regression.hpp"

namespace cuelbo::kernels::cuda {

template <class Real, int Width>
struct alignas(16) NarrowRows {
  Real x[kNarrowTileRows * Width];  ///< Padded with zeros to Width features.
  Row<Real> observed[kNarrowTileRows];
  Real centred[kNarrowTileRows];

  __device__ void fill(const RegressionRows& s, Index first, int count) {
    const Window<Real> design{s.design.as<Real>() + first * s.features, s.features, count,
                              s.features};
    for (int i = static_cast<int>(threadIdx.x); i < count * Width; i += kNarrowThreads) {
      x[i] = design(i / Width, i % Width);
    }
    for (int i = static_cast<int>(threadIdx.x); i < count; i += kNarrowThreads) {
      observed[i] = s.observed.as<Row<Real>>()[first + i];
      centred[i] = s.centred.as<Real>()[first + i];
    }
  }
};

/// One draw's state, in registers.
template <class Real, class L, int Width, bool Gradient>
struct NarrowDraw {
  Index draw;
  bool exists;
  Real deviation[Width];
  Real prepared;
  Real slope[Width] = {};
  Run<L, Real> run;
  double value = 0;
  double dispersion_slope = 0;

  /// A thread past the last draw repeats it and writes nothing, so it still reaches the barriers.
  __device__ void start(const RegressionRows& s, Index index) {
    exists = index < s.draws;
    draw = at_most(index, s.draws - 1);
    CUELBO_UNROLL
    for (int j = 0; j < Width; ++j) {
      deviation[j] = j < s.features ? s.deviation.get<Real>(j, draw) : Real(0);
    }
    prepared = s.prepare<L, Real>(draw);
  }

  __device__ void add_row(const Real (&x)[Width], Real centred, Row<Real> observed) {
    Real change = 0;
    CUELBO_UNROLL
    for (int j = 0; j < Width; ++j) change += x[j] * deviation[j];
    [[maybe_unused]] const Real row_slope = run.add(change + centred, observed, prepared);
    if constexpr (Gradient) {
      CUELBO_UNROLL
      for (int j = 0; j < Width; ++j) slope[j] += x[j] * row_slope;
    }
  }

  __device__ void fold_run() {
    value += run.value();
    dispersion_slope += run.dispersion_slope();
    run = {};
  }

  __device__ void fold_slopes(const RegressionRows& s, Index split, bool first) {
    CUELBO_UNROLL
    for (int j = 0; j < Width; ++j) {
      if (exists && j < s.features) {
        double& sum = s.sums.slope(split, j)[draw];
        sum = (first ? 0 : sum) + slope[j];
      }
      slope[j] = 0;
    }
  }

  __device__ void finish(const RegressionRows& s, Index split) const {
    if (!exists) return;
    s.sums.value(split)[draw] = value;
    if constexpr (Gradient && L::kHasDispersion) {
      s.sums.dispersion_slope(split)[draw] = dispersion_slope;
    }
  }
};

template <class Real, class L, int Width, bool Gradient>
__global__ void __launch_bounds__(kNarrowThreads) narrow_regression_kernel(const RegressionRows s) {
  static_assert(kNarrowTileRows <= kMaxRunRows);
  constexpr int kDraws = kNarrowThreadDraws<Real>;
  __shared__ NarrowRows<Real, Width> tile;
  const Index split = blockIdx.y;
  const Share rows = s.split_rows(split);

  NarrowDraw<Real, L, Width, Gradient> draws[kDraws];
  CUELBO_UNROLL
  for (int d = 0; d < kDraws; ++d) {
    draws[d].start(s, (Index{blockIdx.x} * kDraws + d) * kNarrowThreads + threadIdx.x);
  }

  const Index tiles = ceil_div(rows.count, kNarrowTileRows);
  for (Index t = 0; t < tiles; ++t) {
    const Share part = share_of(t, kNarrowTileRows, rows.count);
    const int count = static_cast<int>(part.count);
    __syncthreads();  // the last tile may still be in use
    tile.fill(s, rows.first + part.first, count);
    __syncthreads();
    for (int i = 0; i < count; ++i) {
      Real x[Width];
      read_shared(x, tile.x + i * Width);
      CUELBO_UNROLL
      for (int d = 0; d < kDraws; ++d) draws[d].add_row(x, tile.centred[i], tile.observed[i]);
    }
    CUELBO_UNROLL
    for (int d = 0; d < kDraws; ++d) {
      draws[d].fold_run();
      if (Gradient && ((t + 1) % kNarrowFoldTiles == 0 || t + 1 == tiles)) {
        draws[d].fold_slopes(s, split, t < kNarrowFoldTiles);
      }
    }
  }
  CUELBO_UNROLL
  for (int d = 0; d < kDraws; ++d) draws[d].finish(s, split);
}

}  // namespace cuelbo::kernels::cuda
