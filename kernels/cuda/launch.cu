// Runs the stages that are written once for both back ends, and routes the others to their kernels.
#include "cuda/launch.hpp"

#include <concepts>

#include "cuda/products.cuh"
#include "cuda/teams.cuh"

namespace cuelbo::kernels::cuda {

template <class Real, class S>
__global__ void __launch_bounds__(kBlockThreads) draw_kernel(const S stage) {
  const Index draw = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (draw >= stage.draws) return;
  if constexpr (S::kInDouble) {
    stage.template at<double, Real>(draw);
  } else {
    stage.template at<Real>(draw);
  }
}

template <class Real, class S, int Size>
__global__ void __launch_bounds__(kBlockThreads) team_kernel(const S stage) {
  const Index item = (Index{blockIdx.x} * kBlockThreads + threadIdx.x) / Size;
  if (item < stage.items) stage.template reduce<Real>(Team<Size>{}, item);
}

template <class Real, std::derived_from<DrawStage> S>
Launch plan(const S& stage) {
  return {draw_kernel<Real, S>, blocks_for(stage.draws, kBlockThreads), kBlockThreads, stage};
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

template <class Real>
Launch plan_stage(const Stage& stage, const Card& card) {
  return std::visit(
      [&card]<class S>(const S& s) {
        if constexpr (std::is_same_v<S, RegressionRows>) {
          return plan_regression<Real>(s, card);
        } else {
          return plan<Real>(s);
        }
      },
      stage);
}

__global__ void __launch_bounds__(kBlockThreads)
    transfer_kernel(const __grid_constant__ Transfers transfers) {
  const auto [to, from, words] = transfers.copies[blockIdx.y];
  for (Index i = Index{blockIdx.x} * kBlockThreads + threadIdx.x; i < words;
       i += Index{gridDim.x} * kBlockThreads) {
    to[i] = from == nullptr ? 0 : from[i];
  }
}

Launch plan_transfers(const Transfers& transfers) {
  constexpr Index kMostBlocks = 1024;
  Index longest = 1;
  for (int i = 0; i < transfers.count; ++i) longest = at_least(longest, transfers.copies[i].words);
  const dim3 grid(blocks_for(at_most(longest, kMostBlocks * kBlockThreads), kBlockThreads),
                  blocks_for(transfers.count, 1));
  return {transfer_kernel, grid, kBlockThreads, transfers};
}

struct Payload {
  unsigned char bytes[4000];  // kernel arguments may take 4 KiB
};

__global__ void __launch_bounds__(kBlockThreads)
    copy_kernel(unsigned char* to, const __grid_constant__ Payload payload, unsigned count) {
  for (unsigned i = threadIdx.x; i < count; i += kBlockThreads) to[i] = payload.bytes[i];
}

cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  Payload payload{};
  for (std::size_t done = 0; done < bytes; done += sizeof payload) {
    const auto count = static_cast<unsigned>(at_most(bytes - done, sizeof payload));
    std::memcpy(payload.bytes, static_cast<const unsigned char*>(from) + done, count);
    copy_kernel<<<1, kBlockThreads, 0, stream>>>(static_cast<unsigned char*>(to) + done, payload,
                                                 count);
  }
  return cudaGetLastError();
}

template Launch plan_stage<float>(const Stage&, const Card&);
template Launch plan_stage<double>(const Stage&, const Card&);

}  // namespace cuelbo::kernels::cuda
