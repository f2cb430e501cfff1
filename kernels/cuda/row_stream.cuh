// Streams a split of a regression's rows through two tiles of shared memory. One is filled by
// asynchronous copies while the block works on the other.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/tile.cuh"
#include "stages/regression.hpp"

namespace cuelbo::kernels::cuda {

/// What a row's term needs besides its predictor, to be read by one instruction in f32.
template <class Real>
struct alignas(4 * sizeof(Real)) RowOperands {
  Row<Real> observed;
  Real centred;
};

template <class Real>
struct RowTile {
  Real* design;
  RowOperands<Real>* operands;
  int count;  ///< Rows past it are stale but finite, and features past the last are zero.
};

/// All threads of a block call each function.
template <class Real, int Rows>
class RowStream {
 public:
  /// `memory` holds 2 * Rows * (stride + 4) numbers.
  __device__ RowStream(const RegressionRows& s, Real* memory, int stride)
      : s_(s), rows_(s.split_rows(blockIdx.y)), memory_(memory), stride_(stride) {
    constexpr int kSize = Quad<Real>::kSize;
    for (int i = static_cast<int>(threadIdx.x) * kSize; i < 2 * Rows * (stride + 4);
         i += static_cast<int>(blockDim.x) * kSize) {
      *reinterpret_cast<Quad<Real>*>(memory + i) = {};
    }
    __syncthreads();
    request(0);
  }

  [[nodiscard]] __device__ int tiles() const {
    return static_cast<int>(ceil_div(rows_.count, Rows));
  }

  /// Waits for a tile, and requests the next. The one before it must not be read again.
  __device__ RowTile<Real> take(int index) const {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (index + 1 < tiles()) request(index + 1);
    return tile(index);
  }

 private:
  [[nodiscard]] __device__ RowTile<Real> tile(int index) const {
    Real* design = memory_ + index % 2 * Rows * (stride_ + 4);
    return {design, reinterpret_cast<RowOperands<Real>*>(design + Rows * stride_),
            static_cast<int>(at_most<Index>(rows_.count - Index{index} * Rows, Rows))};
  }

  __device__ void request(int index) const {
    const RowTile<Real> to = tile(index);
    const Index first = rows_.first + Index{index} * Rows;
    if (s_.features % Quad<Real>::kSize == 0) {
      copy_design<Quad<Real>::kSize>(to, first);
    } else {
      copy_design<1>(to, first);
    }
    // Neighbouring threads fill one row's operands, so that their stores fall in different banks.
    for (int i = static_cast<int>(threadIdx.x); i < 4 * to.count;
         i += static_cast<int>(blockDim.x)) {
      const Index row = first + i / 4;
      const Real* from =
          i % 4 < 2 ? s_.observed.as<Real>() + 2 * row + i % 4 : s_.centred.as<Real>() + row;
      __pipeline_memcpy_async(reinterpret_cast<Real*>(to.operands) + i, from, sizeof(Real));
    }
    __pipeline_commit();
  }

  /// In pieces of `Size` numbers, which are consecutive in global memory.
  template <int Size>
  __device__ void copy_design(const RowTile<Real>& to, Index first) const {
    const auto features = static_cast<unsigned>(s_.features);
    const Real* from = s_.design.as<Real>() + first * s_.features;
    const unsigned step = blockDim.x * Size;
    const unsigned spare = stride_ - features;
    const unsigned column_step = step % features;
    const unsigned jump = step + step / features * spare;
    unsigned column = threadIdx.x * Size % features;
    unsigned at = threadIdx.x * Size + threadIdx.x * Size / features * spare;
#pragma unroll 1
    for (unsigned i = threadIdx.x * Size; i < to.count * features; i += step) {
      __pipeline_memcpy_async(to.design + at, from + i, Size * sizeof(Real));
      column += column_step;
      at += column < features ? jump : jump + spare;
      if (column >= features) column -= features;
    }
  }

  const RegressionRows& s_;
  Share rows_;
  Real* memory_;
  int stride_;
};

/// Walks through the features of one draw's gradient in global memory.
struct SlopeCursor {
  double* sum;
  Index stride;
  int left;
  bool first;

  template <class Real>
  __device__ void fold(Real& slope) {
    if (left > 0) *sum = (first ? 0 : *sum) + slope;
    slope = 0;
    skip(1);
  }
  __device__ void skip(int features) {
    sum += features * stride;
    left -= features;
  }
};

/// One draw's sums over a split: a run in the working precision, and totals in double.
template <class Real, class K>
struct DrawTotals {
  Index draw;
  bool exists;
  Extras<K, Real> prepared;
  Run<K, Real> run;
  double value = 0;
  Extras<K, double> extra_slopes{};

  /// A thread past the last draw repeats it and writes nothing, so it still reaches the barriers.
  __device__ void start(const RegressionRows& s, Index index) {
    exists = index < s.draws;
    draw = at_most(index, s.draws - 1);
    prepared = s.prepared<K, Real>(draw);
  }

  __device__ Real deviation(const RegressionRows& s, int feature) const {
    return feature < s.features ? s.deviation.get<Real>(feature, draw) : Real(0);
  }

  /// Returns the row's slope.
  __device__ Real add(Real change, const RowOperands<Real>& row) {
    return run.add(change + row.centred, row.observed, prepared);
  }

  __device__ void fold_run() {
    value += run.value();
    CUELBO_UNROLL
    for (int k = 0; k < kExtraCount<K>; ++k) extra_slopes[k] += run.extra_slope(k);
    run = {};
  }

  /// With `first`, the sums are started instead of added to.
  __device__ SlopeCursor slopes(const RegressionRows& s, int feature, bool first) const {
    Index stride = s.sums.stride;
    // Or the compiler would keep every feature's address in registers throughout the kernel.
    asm volatile("" : "+l"(stride));
    return {s.sums.slope(blockIdx.y, feature) + draw, stride,
            exists ? static_cast<int>(s.features) - feature : 0, first};
  }

  __device__ void finish(const RegressionRows& s) const {
    if (!exists) return;
    s.sums.value(blockIdx.y)[draw] = value;
    if (!s.sums.has_gradient()) return;
    CUELBO_UNROLL
    for (int k = 0; k < kExtraCount<K>; ++k)
      s.sums.slope(blockIdx.y, s.features + k)[draw] = extra_slopes[k];
  }
};

}  // namespace cuelbo::kernels::cuda
