// Long groups, whose rows a warp or a block shares for each draw.
#pragma once

#include "cuda/launch.hpp"
#include "cuda/teams.cuh"
#include "latent/groups.hpp"

namespace cuelbo::kernels::cuda {

/// Its size is an argument, so that every likelihood is compiled once for both.
struct ThreadCrew {
  unsigned threads;

  [[nodiscard]] __device__ Index size() const { return threads; }
  [[nodiscard]] __device__ Index member() const { return threadIdx.x & (threads - 1); }
  [[nodiscard]] __device__ double sum(double own) const {
    const auto term = [own](auto) { return own; };
    return threads == kWarp ? Team<kWarp>().sum(kWarp, term)
                            : Team<kBlockThreads>().sum(kBlockThreads, term);
  }
};

/// The positions are a multiple of 32, so the last block is full.
template <class S>
__global__ void __launch_bounds__(kBlockThreads, 1) crew_kernel(const S stage) {
  stage.template at<double>((Index{blockIdx.x} * kBlockThreads + threadIdx.x) / stage.crew,
                            ThreadCrew{static_cast<unsigned>(stage.crew)});
}

inline Launch plan_crews(const GroupedRows& stage) {
  return {crew_kernel<GroupedRows>, blocks_for(stage.draws * stage.crew, kBlockThreads),
          kBlockThreads, stage};
}

}  // namespace cuelbo::kernels::cuda
