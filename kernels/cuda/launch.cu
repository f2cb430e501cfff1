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
void launch_stage(const S& stage, cudaStream_t stream) {
  draw_kernel<Real><<<blocks_for(stage.draws, kBlockThreads), kBlockThreads, 0, stream>>>(stage);
}

template <class Real, int Size, class S>
void launch_teams(const S& stage, cudaStream_t stream) {
  const unsigned blocks = blocks_for(stage.items, kBlockThreads / Size);
  team_kernel<Real, S, Size><<<blocks, kBlockThreads, 0, stream>>>(stage);
}

template <class Real, std::derived_from<TeamStage> S>
void launch_stage(const S& stage, cudaStream_t stream) {
  if (stage.width <= kThreadTeamWidth) {
    launch_teams<Real, 1>(stage, stream);
  } else if (stage.width <= kWarpTeamWidth) {
    launch_teams<Real, kWarp>(stage, stream);
  } else {
    launch_teams<Real, kBlockThreads>(stage, stream);
  }
}

template <class Real>
void launch_stage(const RegressionRows& stage, cudaStream_t stream) {
  launch_regression<Real>(stage, stream);
}

template <class Real>
cudaError_t launch(const Stage& stage, cudaStream_t stream) {
  std::visit([stream](const auto& s) { launch_stage<Real>(s, stream); }, stage);
  return cudaGetLastError();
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

template cudaError_t launch<float>(const Stage&, cudaStream_t);
template cudaError_t launch<double>(const Stage&, cudaStream_t);

}  // namespace cuelbo::kernels::cuda
