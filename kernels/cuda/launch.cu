// Routes each stage to its kernel, and makes small copies.
#include "cuda/products.cuh"
#include "cuda/stages.cuh"

namespace cuelbo::kernels::cuda {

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
