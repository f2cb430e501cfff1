#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/cuda_activity.hpp"
#include "runtime/cuda_graphs.hpp"

namespace cuelbo::detail {

/// A stream on one GPU. Work normally goes straight to it. While the queue is held, work is kept
/// back until a result is needed or the hold ends, and small copies go through pinned memory,
/// several to a kernel. A short estimate is then one graph launch and one wait, and a training step
/// one graph launch and no wait. Destroy it with its GPU current.
class CudaQueue {
 public:
  /// With a null stream, it makes its own.
  CudaQueue(int gpu, cudaStream_t stream, int graph_repeats);
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue();

  [[nodiscard]] int gpu() const { return gpu_; }
  [[nodiscard]] const kernels::cuda::Card& card() const { return card_; }
  /// The stream, for work of the caller's own, which will follow everything so far.
  cudaStream_t flushed();
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] GpuActivity& activity() { return activity_; }

  void hold() { ++holds_; }
  void release() noexcept;
  /// As in Backend.
  void without_waiting(const std::function<void()>& work);
  /// Waits for all work, with its GPU current. A failure shows at the next call that can report
  /// one.
  void settle() noexcept;
  /// Before a kernel is unloaded, as a later one may get its handle.
  void forget_graphs() { graphs_.clear(); }

  void launch(const kernels::cuda::Launch& launch);
  void upload(void* to, const void* from, std::size_t bytes);
  void zero(void* to, std::size_t bytes);
  /// Sends for memory, so that downloads of it which come before any other work share one wait.
  void expect(const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes);

 private:
  struct Expected {
    const void* from;
    std::size_t bytes;
    const void* staged;
  };

  void* stage(const void* device, std::size_t bytes);
  void add_transfer(void* to, const void* from, std::size_t bytes);
  void close_transfers();
  void flush();
  void flush_quietly() noexcept;
  cudaError_t synchronise() noexcept;
  void wait();

  int gpu_;
  kernels::cuda::Card card_;
  std::shared_ptr<CUstream_st> own_stream_;
  cudaStream_t stream_;
  GraphCache graphs_;
  int holds_ = 0;
  bool may_wait_ = true;
  std::vector<kernels::cuda::Launch> pending_;
  kernels::cuda::Transfers transfers_{};
  std::shared_ptr<void> pinned_;
  std::size_t pinned_used_ = 0;
  std::vector<Expected> expected_;
  bool arrived_ = false;  ///< Whether everything that is expected has come.
  std::exception_ptr failure_;
  GpuActivity activity_;
  bool busy_ = false;  ///< Whether work has been sent since the last wait.
};

}  // namespace cuelbo::detail
