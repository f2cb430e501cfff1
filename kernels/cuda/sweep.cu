// A warp fits one model after another, so a batch of any length is one launch for each method.
#include "cuda/launch.hpp"
#include "cuda/teams.cuh"
#include "sweep/linear_model.hpp"
#include "sweep/sampled_model.hpp"

namespace cuelbo::kernels::cuda {

struct CudaWarp {
  template <class T>
  using Of = T;

  template <class V>
  static __device__ Index first() {
    return threadIdx.x % kWarp;
  }
  template <class V>
  static __host__ __device__ constexpr Index step() {
    return kWarp;
  }

  static __device__ double sum(double own) {
    return Team<kWarp>().sum(kWarp, [own](auto) { return own; });
  }
  static __device__ double max(double own) {
    return Team<kWarp>().max(kWarp, [own](auto) { return own; });
  }
  template <class F>
  static __device__ void single(const F& f) {
    __syncwarp();
    if (first<double>() == 0) f();
    __syncwarp();
  }
};

/// A sampled model would spill with the registers that three blocks at once leave it.
template <bool Sampled>
__global__ void __launch_bounds__(kSweepThreads, Sampled ? 2 : 4)
    sweep_kernel(const __grid_constant__ SweepBatch batch) {
  using Model = std::conditional_t<Sampled, SampledModel<CudaWarp>, LinearModel<CudaWarp>>;
  const Index own = (Index{blockIdx.x} * kSweepThreads + threadIdx.x) / kWarp;
  const CudaWarp warp;
  for (Index task = own; own < batch.warps && task < batch.tasks; task += batch.warps) {
    if ((batch.designs[batch.task[task].design].method == SweepMethod::sampled) != Sampled)
      continue;
    const SweptResult result =
        Model(warp, batch, task, batch.scratch + own * batch.scratch_doubles()).solve();
    CudaWarp::single([&] { batch.results[task] = result; });
  }
}

cudaError_t launch_sweep(const SweepBatch& batch, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(batch.warps, kSweepThreads / kWarp));
  if (batch.most_stride > 0) sweep_kernel<true><<<blocks, kSweepThreads, 0, stream>>>(batch);
  sweep_kernel<false><<<blocks, kSweepThreads, 0, stream>>>(batch);
  return cudaGetLastError();
}

}  // namespace cuelbo::kernels::cuda
