// The kernels of the stages that are written once for both back ends.
#pragma once

#include <concepts>

#include "cuda/launch.hpp"
#include "cuda/teams.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class S>
__global__ void __launch_bounds__(kBlockThreads, 1) draw_kernel(const S stage) {
  const Index draw = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (draw >= stage.draws) return;
  if constexpr (S::kInDouble) {
    stage.template at<double, Real>(draw);
  } else {
    stage.template at<Real>(draw);
  }
}

template <class Real, class S>
__global__ void __launch_bounds__(kBlockThreads, 1) cell_kernel(const S stage) {
  const Index cell = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (cell < stage.rows * stage.draws)
    stage.template at<Real>(cell / stage.draws, cell % stage.draws);
}

template <class Real, class S, int Size>
__global__ void __launch_bounds__(kBlockThreads, 1) team_kernel(const S stage) {
  const Index item = (Index{blockIdx.x} * kBlockThreads + threadIdx.x) / Size;
  if (item < stage.items) stage.template reduce<Real>(Team<Size>{}, item);
}

template <class Real, std::derived_from<DrawStage> S>
Launch plan(const S& stage) {
  return {draw_kernel<Real, S>, blocks_for(stage.draws, kBlockThreads), kBlockThreads, stage};
}

template <class Real, std::derived_from<CellStage> S>
Launch plan(const S& stage) {
  return {cell_kernel<Real, S>, blocks_for(stage.rows * stage.draws, kBlockThreads), kBlockThreads,
          stage};
}

template <class Real, int Size, class S>
Launch plan_teams(const S& stage) {
  return {team_kernel<Real, S, Size>, blocks_for(stage.items, kBlockThreads / Size), kBlockThreads,
          stage};
}

template <class Real, std::derived_from<TeamStage> S>
Launch plan(const S& stage) {
  if (stage.width <= kThreadTeamWidth) return plan_teams<Real, 1>(stage);
  if (stage.width <= kWarpTeamWidth) return plan_teams<Real, kWarp>(stage);
  return plan_teams<Real, kBlockThreads>(stage);
}

}  // namespace cuelbo::kernels::cuda
