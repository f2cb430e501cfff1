// The fused regression kernel for more features than the others take. A block owns 64 draws and one
// split of the rows. For each tile of rows it multiplies out the linear predictors in registers,
// applies the likelihood there, and multiplies the slopes back into the gradient from shared
// memory.
#pragma once

#include "cuda/regression_grid.hpp"
#include "cuda/tile.cuh"
#include "stages/regression.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
struct WideShared {
  using Forward = Tile<Real, kWideThreadRows<Real>>;
  using Backward = Tile<Real, kThreadColumns>;

  union {
    struct {
      typename Forward::Left design;
      typename Forward::Right deviation;
    } forward;
    struct {
      typename Backward::Left design;
      alignas(16) Real slopes[Forward::kRows * kTileColumns];
    } backward;
    double partial_sums[kTileSide][kTileColumns];
  };
};

/// Adds design^T * slopes for one tile of rows to the gradient, 64 features at a time.
template <class Real>
__device__ void add_wide_gradient(const RegressionRows& s, Share rows, Index draw, bool first,
                                  WideShared<Real>& shared) {
  using Backward = typename WideShared<Real>::Backward;
  auto& [staged, slopes] = shared.backward;
  for (Index feature = 0; feature < s.features; feature += Backward::kRows) {
    const Window<Real> design{s.design.as<Real>() + rows.first * s.features + feature, s.features,
                              rows.count, s.features - feature};
    Backward gradient;
    for (Index done = 0; done < rows.count; done += kTileDepth) {
      staged.fill(design, done);
      gradient.accumulate(staged.cell, Backward::Left::kStride, slopes + done * kTileColumns,
                          kTileColumns);
    }
    gradient.for_each(design.line_length, s.draws - draw, [&](int i, int j, Real value) {
      double& sum = s.sums.slope(blockIdx.y, feature + i)[draw + j];
      sum = (first ? 0 : sum) + value;
    });
  }
}

/// Adds up the 16 threads that share each draw, in a fixed order.
template <class Real>
__device__ void write_wide_sums(const double (&own)[kThreadColumns], double* out, Index draws,
                                WideShared<Real>& shared) {
  CUELBO_UNROLL
  for (int j = 0; j < kThreadColumns; ++j) {
    shared.partial_sums[threadIdx.x / kTileSide][WideShared<Real>::Forward::first_column() + j] =
        own[j];
  }
  __syncthreads();
  if (threadIdx.x < at_most<Index>(draws, kTileColumns)) {
    double sum = 0;
    for (const auto& part : shared.partial_sums) sum += part[threadIdx.x];
    out[threadIdx.x] = sum;
  }
  __syncthreads();  // the next sum reuses the buffer
}

template <class Real, class K>
__global__ void __launch_bounds__(kBlockThreads, 1) wide_regression_kernel(const RegressionRows s) {
  using Forward = typename WideShared<Real>::Forward;
  __shared__ WideShared<Real> shared;
  const Index draw = Index{blockIdx.x} * kTileColumns;
  const Share all = s.split_rows(blockIdx.y);
  const int column = Forward::first_column();

  Extras<K, Real> prepared[kThreadColumns];
  double value[kThreadColumns] = {};
  Extras<K, double[kThreadColumns]> extra_slopes{};
  CUELBO_UNROLL
  for (int j = 0; j < kThreadColumns; ++j) {
    prepared[j] = s.prepared<K, Real>(at_most(draw + column + j, s.draws - 1));
  }

  for (Index done = 0; done < all.count; done += Forward::kRows) {
    const Share rows{all.first + done, at_most<Index>(all.count - done, Forward::kRows)};
    Forward change;
    change.multiply(
        {s.design.as<Real>() + rows.first * s.features, s.features, rows.count, s.features},
        {s.deviation.row<Real>(0) + draw, s.deviation.stride, s.features, s.draws - draw},
        s.features, shared.forward.design, shared.forward.deviation);

    Run<K, Real> runs[kThreadColumns];
    CUELBO_UNROLL
    for (int i = 0; i < kWideThreadRows<Real>; ++i) {
      const int row = Forward::first_row() + i;
      Real slopes[kThreadColumns] = {};
      if (row < rows.count) {
        const Real centred = s.centred.as<Real>()[rows.first + row];
        const Row<Real> observed = s.observed.as<Row<Real>>()[rows.first + row];
        CUELBO_UNROLL
        for (int j = 0; j < kThreadColumns; ++j) {
          slopes[j] = runs[j].add(change.value[i][j] + centred, observed, prepared[j]);
        }
      }
      if (s.sums.has_gradient()) {
        write_shared(shared.backward.slopes + row * kTileColumns + column, slopes);
      }
    }
    CUELBO_UNROLL
    for (int j = 0; j < kThreadColumns; ++j) {
      value[j] += runs[j].value();
      CUELBO_UNROLL
      for (int k = 0; k < kExtraCount<K>; ++k) extra_slopes[k][j] += runs[j].extra_slope(k);
    }
    if (s.sums.has_gradient()) add_wide_gradient(s, rows, draw, done == 0, shared);
  }

  write_wide_sums(value, s.sums.value(blockIdx.y) + draw, s.draws - draw, shared);
  if (!s.sums.has_gradient()) return;
  CUELBO_UNROLL
  for (int k = 0; k < kExtraCount<K>; ++k) {
    write_wide_sums(extra_slopes[k], s.sums.slope(blockIdx.y, s.features + k) + draw,
                    s.draws - draw, shared);
  }
}

template <class Real, class K>
Launch plan_wide(const RegressionRows& s, const RegressionGrid& grid) {
  return {wide_regression_kernel<Real, K>, grid.blocks(s), kBlockThreads, s};
}

}  // namespace cuelbo::kernels::cuda
