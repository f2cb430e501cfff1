// The CUDA kernels' entry points.
#pragma once

#include <cuda_runtime_api.h>

#include <cstring>

#include "stages/stage.hpp"
#include "sweep/batch.hpp"

namespace cuelbo::kernels::cuda {

/// What launch shapes depend on.
struct Card {
  Index multiprocessors = 0;
  Index shared_bytes = 0;  ///< The most that one block can ask for.
};

/// A kernel with its one argument, which can be launched, or made a node of a graph.
struct Launch {
  const void* kernel = nullptr;
  dim3 grid;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  alignas(16) unsigned char argument[416] = {};

  template <class Argument>
  Launch(const void* function, dim3 blocks, Index block_threads, const Argument& value,
         Index shared = 0)
      : kernel(function),
        grid(blocks),
        threads(static_cast<unsigned>(block_threads)),
        shared_bytes(static_cast<unsigned>(shared)) {
    static_assert(sizeof value <= sizeof argument && std::is_trivially_copyable_v<Argument>);
    std::memcpy(argument, &value, sizeof value);
  }
  template <class Argument>
  Launch(void (*function)(Argument), dim3 blocks, Index block_threads, const Argument& value,
         Index shared = 0)
      : Launch(reinterpret_cast<const void*>(function), blocks, block_threads, value, shared) {}

  bool operator==(const Launch& other) const {
    return kernel == other.kernel && grid.x == other.grid.x && grid.y == other.grid.y &&
           grid.z == other.grid.z && threads == other.threads &&
           shared_bytes == other.shared_bytes &&
           std::memcmp(argument, other.argument, sizeof argument) == 0;
  }

  /// Lets the kernel have more shared memory than the 48 KiB that needs no asking.
  [[nodiscard]] cudaError_t reserve(const Card& card) const {
    if (shared_bytes <= 48U << 10U) return cudaSuccess;
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                static_cast<int>(card.shared_bytes));
  }
  [[nodiscard]] cudaError_t start(cudaStream_t stream) {
    void* address = argument;
    return cudaLaunchKernel(kernel, grid, threads, &address, shared_bytes, stream);
  }
};

inline unsigned blocks_for(Index count, Index per_block) {
  return static_cast<unsigned>(ceil_div(count, per_block));
}

template <class Real>
Launch plan_stage(const Stage& stage, const Card& card);
template <class Real>
Launch plan_regression(const RegressionRows& stage, const Card& card);

Launch plan_latent(const LatentStage& stage);
Launch plan_neural(const NeuralStage& stage, bool single_precision);

/// Copies of whole 4-byte words that do not overlap, all made by one kernel.
struct Transfers {
  struct Copy {
    std::uint32_t* to;
    const std::uint32_t* from;  ///< Null for zeros.
    Index words;
  };
  static constexpr int kMost = 16;
  Copy copies[kMost];
  int count = 0;
};
Launch plan_transfers(const Transfers& transfers);

/// Copies host bytes as kernel arguments, which never waits for the stream. A captured graph keeps
/// those, whereas a captured cudaMemcpyAsync would read the host's memory again at each replay.
cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

cudaError_t launch_sweep(const SweepBatch& batch, cudaStream_t stream);

/// A stable sort, largest key first, from the first half of each array to its second half. With no
/// scratch, it only says how much is needed.
cudaError_t launch_sort(void* scratch, std::size_t& scratch_bytes, double* keys,
                        std::int32_t* values, int count, cudaStream_t stream);

}  // namespace cuelbo::kernels::cuda
