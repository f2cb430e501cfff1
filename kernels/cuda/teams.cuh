// Threads, warps and blocks as teams. Every member calls each function, and every member gets the
// result.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "cuda/tuning.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels::cuda {

template <int Size>
class Team {
 public:
  static_assert(Size == 1 || Size == kWarp || Size == kBlockThreads);

  template <class F>
  __device__ double sum(Index count, const F& f) const {
    return fold(count, 0, [](double a, double b) { return a + b; }, f);
  }

  template <class F>
  __device__ auto sums(Index count, const F& f) const {
    decltype(f(Cursor<double>{})) own{};
    each(count, [&](Cursor<double> at) {
      const auto terms = f(at);
      CUELBO_UNROLL
      for (int j = 0; j < own.kSize; ++j) own.items[j] += terms.items[j];
    });
    CUELBO_UNROLL
    for (double& term : own.items) term = sum(Size, [&](auto) { return term; });
    return own;
  }

  template <class F>
  __device__ double max(Index count, const F& f) const {
    return fold(count, -kInfinity, [](double a, double b) { return at_least(a, b); }, f);
  }

  template <class F>
  __device__ void each(Index count, const F& f) const {
    for (Index i = threadIdx.x % Size; i < count; i += Size) f(Cursor<double>{i});
  }

  [[nodiscard]] __device__ bool leads() const { return threadIdx.x % Size == 0; }

  __device__ void sync() const {
    if constexpr (Size == kWarp) __syncwarp();
    if constexpr (Size == kBlockThreads) __syncthreads();
  }

 private:
  template <class Combine, class F>
  __device__ double fold(Index count, double own, Combine combine, const F& f) const {
    each(count, [&](Cursor<double> at) { own = combine(own, f(at)); });
    if constexpr (Size == kWarp) {
      using Reduce = cub::WarpReduce<double>;
      __shared__ typename Reduce::TempStorage storage[kBlockThreads / kWarp];
      return __shfl_sync(~0U, Reduce(storage[threadIdx.x / kWarp]).Reduce(own, combine), 0);
    } else if constexpr (Size == kBlockThreads) {
      using Reduce = cub::BlockReduce<double, kBlockThreads>;
      __shared__ typename Reduce::TempStorage storage;
      __shared__ double shared;
      const double total = Reduce(storage).Reduce(own, combine);
      if (leads()) shared = total;
      __syncthreads();
      const double result = shared;
      __syncthreads();  // or the next fold could overwrite the result before everyone has read it
      return result;
    } else {
      return own;
    }
  }
};

}  // namespace cuelbo::kernels::cuda
