#include "cuda/stages.cuh"
#include "cuda/tile.cuh"
#include "neural/stage.hpp"

namespace cuelbo::kernels::cuda {

template <class Real>
using DenseTile = Tile<Real, kThreadColumns>;

template <class Real, Finish How>
__global__ void __launch_bounds__(kBlockThreads) dense_kernel(const Dense s) {
  using T = DenseTile<Real>;
  __shared__ typename T::Left left;
  __shared__ typename T::Right right;
  const Index draw = Index{blockIdx.x} * kTileColumns;
  const Index row = Index{blockIdx.y} * T::kRows;

  T tile;
  for (Index done = 0; done < s.depth; done += kTileDepth) {
    if (s.transposed) {
      left.fill({s.matrix.row<Real>(0) + row, s.matrix.stride, s.depth, s.rows - row}, done);
    } else {
      left.fill_transposed({s.matrix.row<Real>(row), s.matrix.stride, s.rows - row, s.depth}, done);
    }
    right.fill({s.in.row<Real>(0) + draw, s.in.stride, s.depth, s.draws - draw}, done);
    tile.accumulate(left.cell, T::Left::kStride, right.cell, T::Right::kStride);
  }
  tile.for_each(s.rows - row, s.draws - draw,
                [&](int i, int j, Real value) { s.write<How>(row + i, draw + j, value); });
}

template <class Real>
Launch plan(const Dense& s) {
  const dim3 grid(blocks_for(s.draws, kTileColumns), blocks_for(s.rows, DenseTile<Real>::kRows));
  return {s.finish == Finish::plain      ? dense_kernel<Real, Finish::plain>
          : s.finish == Finish::activate ? dense_kernel<Real, Finish::activate>
                                         : dense_kernel<Real, Finish::times_slope>,
          grid, kBlockThreads, s};
}

Launch plan_neural(const NeuralStage& stage, bool single_precision) {
  return std::visit(
      [&](const auto& s) { return single_precision ? plan<float>(s) : plan<double>(s); },
      stage.chosen);
}

}  // namespace cuelbo::kernels::cuda
