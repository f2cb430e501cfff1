// Register-blocked matrix products.
#pragma once

#include "cpu/simd.hpp"
#include "stages/products.hpp"

namespace CUELBO_SIMD_NAMESPACE {  // NOLINT(modernize-concat-nested-namespaces)

/// A strip is two packs of draws. A block of its rows fills three quarters of the registers.
inline constexpr int kStripPacks = 2;
inline constexpr int kBlockRows = CUELBO_PACK_BYTES == 64 ? 12 : 6;
template <class Real>
inline constexpr Index kStripDraws = Index{kStripPacks} * kLanes<Native<Real>>;
static_assert(kDrawPadding % kStripDraws<float> == 0);

/// A matrix times a strip. The matrix is read by broadcasts, so either of its orders will do.
template <class Real, bool Fetches = false>
struct StripProduct {
  const Real* matrix;
  Index row_step;
  Index depth_step;
  const Real* strip;
  Index strip_stride;
  Index depth;
  bool lower = false;
  /// With Fetches, memory to fetch meanwhile: `ahead_step` more numbers at each step of each block.
  const Real* ahead = nullptr;
  Index ahead_step = 0;

  /// Calls sink(row, first draw within the strip, pack) for every row below `rows`.
  template <class Sink>
  CUELBO_INLINE void operator()(Index rows, const Sink& sink) const {
    Index row = 0;
    // Four rows still hide the FMA latency; one or two left over would not.
    for (; rows - row == kBlockRows || rows - row > kBlockRows + 2; row += kBlockRows) {
      block<kBlockRows>(row, sink);
    }
    if constexpr (kBlockRows > 8) {
      for (; rows - row >= 8; row += 8) block<8>(row, sink);
    }
    for (; rows - row >= 4; row += 4) block<4>(row, sink);
    if (rows - row == 3) block<3>(row, sink);
    if (rows - row == 2) block<2>(row, sink);
    if (rows - row == 1) block<1>(row, sink);
  }

 private:
  template <int Rows, class Sink>
  CUELBO_INLINE void block(Index first, const Sink& sink) const {
    using V = Native<Real>;
    V left[Rows] = {};
    V right[Rows] = {};
    const Real* a = matrix + first * row_step;
    const Real* b = strip;
    Index fetched = first / kBlockRows * depth * ahead_step;
#pragma GCC unroll 2
    for (Index k = lower ? first + Rows : depth; k > 0; --k, a += depth_step, b += strip_stride) {
      if constexpr (Fetches) prefetch(ahead, fetched += ahead_step);
      const V b_left = load<V>(b);
      const V b_right = load<V>(b + kLanes<V>);
      CUELBO_UNROLL
      for (int i = 0; i < Rows; ++i) {
        left[i] += a[i * row_step] * b_left;
        right[i] += a[i * row_step] * b_right;
      }
    }
    CUELBO_UNROLL
    for (int i = 0; i < Rows; ++i) {
      sink(first + i, 0, left[i]);
      sink(first + i, kLanes<V>, right[i]);
    }
  }
};

template <class Real, bool Fetches = false>
__attribute__((noinline)) void store_product(StripProduct<Real, Fetches> product, Index rows,
                                             Real* out, Index stride) {
  product(rows, [=](Index row, Index draw, auto v) { store(out + row * stride + draw, v); });
}

template <class Real>
__attribute__((noinline)) void add_product(StripProduct<Real> product, Index rows, double* out,
                                           Index stride) {
  product(rows, [=](Index row, Index draw, auto v) { add_to(out + row * stride + draw, v); });
}

template <class Real>
void run(const Multiply& s, int threads) {
  const Index strips = ceil_div(s.draws, kStripDraws<Real>);
  for_each_task(threads, strips, s.draws * s.rows * s.depth / 8, [&](Index strip) {
    const Index draw = strip * kStripDraws<Real>;
    store_product<Real>(
        {s.matrix.as<Real>(), s.depth, 1, s.in.row<Real>(0) + draw, s.in.stride, s.depth, s.lower},
        s.rows, s.out.row<Real>(0) + draw, s.out.stride);
  });
}

inline constexpr int kOuterRows = 4;
inline constexpr int kOuterColumns = 3;

/// Adds one short run of draws to a block of an outer sum. At the matrix's edge the last row or
/// column is read again, and its repeats are not written.
template <class Real>
void add_outer_block(const OuterSum& s, Index row, Index column, Share run, double* sums) {
  using V = Native<Real>;
  const Real* a[kOuterRows];
  const Real* b[kOuterColumns];
  for (int i = 0; i < kOuterRows; ++i) a[i] = s.left.row<Real>(at_most(row + i, s.rows - 1));
  for (int j = 0; j < kOuterColumns; ++j) {
    b[j] = s.right.row<Real>(at_most(column + j, s.columns - 1));
  }
  V block[kOuterRows][kOuterColumns] = {};
  const Index end = run.first + run.count;
  Index draw = run.first;
  for (; draw + kLanes<V> <= end; draw += kLanes<V>) {
    CUELBO_UNROLL
    for (int i = 0; i < kOuterRows; ++i) {
      CUELBO_UNROLL
      for (int j = 0; j < kOuterColumns; ++j) {
        block[i][j] += load<V>(a[i] + draw) * load<V>(b[j] + draw);
      }
    }
  }
  CUELBO_UNROLL
  for (int i = 0; i < kOuterRows; ++i) {
    CUELBO_UNROLL
    for (int j = 0; j < kOuterColumns; ++j) {
      double sum = sum_lanes(block[i][j]);
      for (Index tail = draw; tail < end; ++tail) sum += a[i][tail] * b[j][tail];
      if (row + i < s.rows && column + j < s.columns)
        sums[(row + i) * s.columns + column + j] += sum;
    }
  }
}

template <class Real>
void run(const OuterSum& s, int threads) {
  constexpr Index kRunDraws = 1024;
  const Index bands = ceil_div(s.rows, kOuterRows);
  for_each_task(threads, s.slots * bands, s.draws * s.rows * s.columns / 8, [&](Index task) {
    const Index slot = task / bands;
    // Short and long bands of a triangle alternate, so that threads get equal work.
    const Index turn = task % bands;
    const Index row = (turn % 2 == 0 ? turn / 2 : bands - 1 - turn / 2) * kOuterRows;
    const Index columns = s.lower ? at_most(row + kOuterRows, s.columns) : s.columns;
    const Share share = share_of(slot, round_up(ceil_div(s.draws, s.slots), kDrawPadding), s.draws);
    for (Index done = 0; done < share.count; done += kRunDraws) {
      const Share run{share.first + done, at_most(share.count - done, kRunDraws)};
      for (Index column = 0; column < columns; column += kOuterColumns) {
        add_outer_block<Real>(s, row, column, run, s.sums + slot * s.rows * s.columns);
      }
    }
  });
}

}  // namespace CUELBO_SIMD_NAMESPACE
