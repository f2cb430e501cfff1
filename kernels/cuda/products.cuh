// The tiled products that move draws through a scale matrix, and gradients back.
#pragma once

#include "cuda/launch.hpp"
#include "cuda/tile.cuh"
#include "stages/products.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
using SquareTile = Tile<Real, kThreadColumns>;

template <class Real>
__global__ void __launch_bounds__(kBlockThreads) multiply_kernel(const Multiply s) {
  using T = SquareTile<Real>;
  __shared__ typename T::Left left;
  __shared__ typename T::Right right;
  const Index draw = Index{blockIdx.x} * kTileColumns;
  const Index row = Index{blockIdx.y} * T::kRows;

  T tile;
  tile.multiply({s.matrix.as<Real>() + row * s.depth, s.depth, s.rows - row, s.depth},
                {s.in.row<Real>(0) + draw, s.in.stride, s.depth, s.draws - draw},
                s.lower ? at_most(row + T::kRows, s.depth) : s.depth, left, right);
  tile.for_each(s.rows - row, s.draws - draw,
                [&](int i, int j, Real value) { s.out.set(row + i, draw + j, value); });
}

template <class Real>
__global__ void __launch_bounds__(kBlockThreads) outer_sum_kernel(const OuterSum s) {
  using T = SquareTile<Real>;
  constexpr Index kRunDraws = 256;
  __shared__ typename T::Left left;
  __shared__ typename T::Right right;
  const Index slot = blockIdx.x;
  const Index row = Index{blockIdx.y} * T::kRows;
  const Index column = Index{blockIdx.z} * kTileColumns;
  if (s.lower && column > row) return;

  const Share share = share_of(slot, round_up(ceil_div(s.draws, s.slots), kTileDepth), s.draws);
  const Window<Real> a{s.left.row<Real>(row) + share.first, s.left.stride, s.rows - row,
                       share.count};
  const Window<Real> b{s.right.row<Real>(column) + share.first, s.right.stride, s.columns - column,
                       share.count};
  double* sums = s.sums + (slot * s.rows + row) * s.columns + column;
  for (Index run = 0; run < share.count; run += kRunDraws) {
    T tile;
    for (Index done = run; done < at_most(run + kRunDraws, share.count); done += kTileDepth) {
      left.fill_transposed(a, done);
      right.fill_transposed(b, done);
      tile.accumulate(left.cell, T::Left::kStride, right.cell, T::Right::kStride);
    }
    tile.for_each(a.lines, b.lines,
                  [&](int i, int j, Real value) { sums[i * s.columns + j] += value; });
  }
}

template <class Real>
Launch plan(const Multiply& s) {
  const dim3 grid(blocks_for(s.draws, kTileColumns), blocks_for(s.rows, SquareTile<Real>::kRows));
  return {multiply_kernel<Real>, grid, kBlockThreads, s};
}

template <class Real>
Launch plan(const OuterSum& s) {
  const dim3 grid(blocks_for(s.slots, 1), blocks_for(s.rows, SquareTile<Real>::kRows),
                  blocks_for(s.columns, kTileColumns));
  return {outer_sum_kernel<Real>, grid, kBlockThreads, s};
}

}  // namespace cuelbo::kernels::cuda
