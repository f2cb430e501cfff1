// A block-level matrix product, shared by every tiled kernel. All threads of a block call each
// function. Operands are staged in shared memory, depth first; results stay in registers.
#pragma once

#include "cuda/tuning.hpp"

namespace cuelbo::kernels::cuda {

/// Sixteen bytes, moved by one instruction.
template <class Real>
struct alignas(16) Quad {
  static constexpr int kSize = 16 / sizeof(Real);
  Real lane[kSize];
};

/// Copies numbers from aligned shared memory to registers.
template <int Count, class Real>
__device__ __forceinline__ void read_shared(Real (&to)[Count], const Real* from) {
  constexpr int kSize = Quad<Real>::kSize;
  CUELBO_UNROLL
  for (int i = 0; i < Count; i += kSize) {
    const Quad<Real> quad = *reinterpret_cast<const Quad<Real>*>(from + i);
    CUELBO_UNROLL
    for (int j = 0; j < kSize; ++j) to[i + j] = quad.lane[j];
  }
}

template <int Count, class Real>
__device__ __forceinline__ void write_shared(Real* to, const Real (&from)[Count]) {
  constexpr int kSize = Quad<Real>::kSize;
  CUELBO_UNROLL
  for (int i = 0; i < Count; i += kSize) {
    Quad<Real> quad;
    CUELBO_UNROLL
    for (int j = 0; j < kSize; ++j) quad.lane[j] = from[i + j];
    *reinterpret_cast<Quad<Real>*>(to + i) = quad;
  }
}

/// A piece of a matrix in global memory that reads as zero past its edges.
template <class Real>
struct Window {
  const Real* origin;
  Index stride;
  Index lines;
  Index line_length;

  __device__ Real operator()(Index line, Index position) const {
    return line < lines && position < line_length ? origin[line * stride + position] : Real(0);
  }
};

/// kTileDepth steps of one operand. Padding spreads a transposing store over the banks.
template <class Real, int Width>
struct alignas(16) Staged {
  static constexpr int kStride = Width + Quad<Real>::kSize;
  Real cell[kTileDepth * kStride];

  /// For a window whose lines are steps of depth.
  __device__ void fill(const Window<Real>& window, Index depth) {
    CUELBO_UNROLL
    for (int pass = 0; pass < kTileDepth * Width / kBlockThreads; ++pass) {
      const int i = pass * kBlockThreads + static_cast<int>(threadIdx.x);
      cell[i / Width * kStride + i % Width] = window(depth + i / Width, i % Width);
    }
  }

  /// For a window whose lines run along the depth.
  __device__ void fill_transposed(const Window<Real>& window, Index depth) {
    CUELBO_UNROLL
    for (int pass = 0; pass < kTileDepth * Width / kBlockThreads; ++pass) {
      const int i = pass * kBlockThreads + static_cast<int>(threadIdx.x);
      // Eight steps of four lines fall in different banks, and still read whole sectors.
      const int line = i / 8 % Width;
      const int step = i / (8 * Width) * 8 + i % 8;
      cell[step * kStride + line] = window(line, depth + step);
    }
  }
};

/// One thread's part of a tile of (16 * Rows) x 64 results.
template <class Real, int Rows>
struct Tile {
  static constexpr int kRows = kTileSide * Rows;
  using Left = Staged<Real, kRows>;
  using Right = Staged<Real, kTileColumns>;

  Real value[Rows][kThreadColumns] = {};

  static __device__ int first_row() { return static_cast<int>(threadIdx.x) / kTileSide * Rows; }
  static __device__ int first_column() {
    return static_cast<int>(threadIdx.x) % kTileSide * kThreadColumns;
  }

  /// Adds kTileDepth steps. The barriers keep the staged operands whole while they are read.
  __device__ void accumulate(const Real* left, int left_stride, const Real* right,
                             int right_stride) {
    __syncthreads();
    CUELBO_UNROLL
    for (int step = 0; step < kTileDepth; ++step) {
      Real a[Rows];
      Real b[kThreadColumns];
      read_shared(a, left + step * left_stride + first_row());
      read_shared(b, right + step * right_stride + first_column());
      CUELBO_UNROLL
      for (int i = 0; i < Rows; ++i) {
        CUELBO_UNROLL
        for (int j = 0; j < kThreadColumns; ++j) value[i][j] += a[i] * b[j];
      }
    }
    __syncthreads();
  }

  /// Adds matrix * batch.
  __device__ void multiply(const Window<Real>& matrix, const Window<Real>& batch, Index depth,
                           Left& left, Right& right) {
    for (Index done = 0; done < depth; done += kTileDepth) {
      left.fill_transposed(matrix, done);
      right.fill(batch, done);
      accumulate(left.cell, Left::kStride, right.cell, Right::kStride);
    }
  }

  /// Calls f(row, column, value) for this thread's results within rows x columns.
  template <class F>
  __device__ void for_each(Index rows, Index columns, const F& f) const {
    CUELBO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CUELBO_UNROLL
      for (int j = 0; j < kThreadColumns; ++j) {
        const int row = first_row() + i;
        const int column = first_column() + j;
        if (row < rows && column < columns) f(row, column, value[i][j]);
      }
    }
  }
};

}  // namespace cuelbo::kernels::cuda
