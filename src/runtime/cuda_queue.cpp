#include "runtime/cuda_queue.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/cuda_calls.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kPinnedBytes = std::size_t{1} << 20;
constexpr std::size_t kWordBytes = sizeof(std::uint32_t);
/// Past this many, the GPU would idle for longer than a graph saves.
constexpr std::size_t kMostPending = 48;

bool is_whole_words(const void* memory, std::size_t bytes) {
  return (reinterpret_cast<std::uintptr_t>(memory) | bytes) % kWordBytes == 0;
}

bool overlap(const std::uint32_t* a, Index a_words, const std::uint32_t* b, Index b_words) {
  return a != nullptr && b != nullptr && std::less()(a, b + b_words) && std::less()(b, a + a_words);
}

/// Makes a call that may block, and adds its time to `seconds`.
template <class Call>
cudaError_t timed(double& seconds, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  const cudaError_t status = call();
  seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return status;
}

}  // namespace

CudaQueue::CudaQueue(int gpu, cudaStream_t stream, int graph_repeats)
    : gpu_(gpu), stream_(stream), graphs_(graph_repeats) {
  const OnGpu guard(gpu_);
  card_ = describe_card(gpu_);
  if (stream_ != nullptr) return;
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  own_stream_.reset(stream_, cudaStreamDestroy);
}

CudaQueue::~CudaQueue() {
  if (pinned_) settle();
}

cudaStream_t CudaQueue::flushed() {
  flush();
  expected_.clear();
  busy_ = true;
  return stream_;
}

void CudaQueue::flush_quietly() noexcept {
  try {
    flush();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void CudaQueue::release() noexcept {
  if (--holds_ > 0) return;
  flush_quietly();
  expected_.clear();
}

void CudaQueue::without_waiting(const std::function<void()>& work) {
  const std::unique_ptr<bool, decltype([](bool* flag) { *flag = true; })> restored(&may_wait_);
  may_wait_ = false;
  work();
}

void CudaQueue::settle() noexcept {
  flush_quietly();
  synchronise();
}

cudaError_t CudaQueue::synchronise() noexcept {
  if (std::exchange(busy_, false)) ++activity_.waits;
  return timed(activity_.blocked_seconds, [&] { return cudaStreamSynchronize(stream_); });
}

void CudaQueue::launch(const kernels::cuda::Launch& launch) {
  const OnGpu guard(gpu_);
  check(launch.reserve(card_), "reserve shared memory");
  close_transfers();
  expected_.clear();
  activity_.add_grid(Index{launch.grid.x} * launch.grid.y * launch.grid.z, launch.threads);
  pending_.push_back(launch);
  if (holds_ == 0 || pending_.size() >= kMostPending) flush();
}

/// Pinned memory for a copy to or from `device`, or null if it must go by itself.
void* CudaQueue::stage(const void* device, std::size_t bytes) {
  if (holds_ == 0 || !is_whole_words(device, bytes)) return nullptr;
  if (arrived_) {
    expected_.clear();
    pinned_used_ = 0;
    arrived_ = false;
  }
  if (bytes > kPinnedBytes - pinned_used_) return nullptr;
  if (!pinned_) {
    const OnGpu guard(gpu_);
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, kPinnedBytes, cudaHostAllocMapped), "allocate pinned memory");
    pinned_.reset(memory, cudaFreeHost);
  }
  constexpr Index kSector = 32;
  const auto size = static_cast<std::size_t>(kernels::round_up(static_cast<Index>(bytes), kSector));
  return static_cast<char*>(pinned_.get()) + std::exchange(pinned_used_, pinned_used_ + size);
}

void CudaQueue::add_transfer(void* to, const void* from, std::size_t bytes) {
  const kernels::cuda::Transfers::Copy copy{static_cast<std::uint32_t*>(to),
                                            static_cast<const std::uint32_t*>(from),
                                            static_cast<Index>(bytes / kWordBytes)};
  const auto clashes = [&](const kernels::cuda::Transfers::Copy& other) {
    return overlap(copy.to, copy.words, other.to, other.words) ||
           overlap(copy.to, copy.words, other.from, other.words) ||
           overlap(copy.from, copy.words, other.to, other.words);
  };
  if (transfers_.count == kernels::cuda::Transfers::kMost ||
      std::any_of(transfers_.copies, transfers_.copies + transfers_.count, clashes)) {
    close_transfers();
  }
  transfers_.copies[transfers_.count++] = copy;
}

void CudaQueue::close_transfers() {
  if (transfers_.count > 0) pending_.push_back(plan_transfers(std::exchange(transfers_, {})));
}

void CudaQueue::upload(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  expected_.clear();
  activity_.bytes_up += static_cast<Index>(bytes);
  if (void* staged = stage(to, bytes)) {
    add_transfer(to, std::memcpy(staged, from, bytes), bytes);
    return;
  }
  const OnGpu guard(gpu_);
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(flushed(), &capture), "query the stream");
  // Pageable memory is staged before the call returns, so the caller may reuse it. To stage it, the
  // driver may wait for the stream.
  const auto copy = [&] {
    return may_wait_ && capture == cudaStreamCaptureStatusNone
               ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_)
               : kernels::cuda::launch_copy(to, from, bytes, stream_);
  };
  check(timed(activity_.blocked_seconds, copy), "copy to the device");
}

void CudaQueue::zero(void* to, std::size_t bytes) {
  if (bytes == 0) return;
  expected_.clear();
  if (holds_ > 0 && is_whole_words(to, bytes)) {
    add_transfer(to, nullptr, bytes);
    return;
  }
  const OnGpu guard(gpu_);
  check(cudaMemsetAsync(to, 0, bytes, flushed()), "clear memory");
}

void CudaQueue::expect(const void* from, std::size_t bytes) {
  if (void* staged = stage(from, bytes)) {
    add_transfer(staged, from, bytes);
    expected_.push_back({from, bytes, staged});
    activity_.bytes_down += static_cast<Index>(bytes);
  }
}

void CudaQueue::download(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const auto find = [&] {
    return std::ranges::find_if(
        expected_, [&](const Expected& e) { return e.from == from && e.bytes >= bytes; });
  };
  if (find() == expected_.end()) expect(from, bytes);
  if (const auto found = find(); found != expected_.end()) {
    if (!arrived_) wait();
    std::memcpy(to, found->staged, bytes);
    return;
  }
  const OnGpu guard(gpu_);
  flush();
  const auto copy = [&] {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_);
  };
  check(timed(activity_.blocked_seconds, copy), "copy to the host");
  activity_.bytes_down += static_cast<Index>(bytes);
  busy_ = true;
  wait();
}

void CudaQueue::wait() {
  const OnGpu guard(gpu_);
  flush();
  check(synchronise(), "run a kernel");
  arrived_ = true;
}

void CudaQueue::flush() {
  close_transfers();
  const std::unique_ptr<std::vector<kernels::cuda::Launch>,
                        decltype([](auto* run) { run->clear(); })>
      emptied(&pending_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (pending_.empty()) return;
  const OnGpu guard(gpu_);
  busy_ = true;
  if (graphs_.replay(pending_, stream_)) {
    ++activity_.graph_launches;
    return;
  }
  activity_.launches += std::ssize(pending_);
  for (kernels::cuda::Launch& launch : pending_) check(launch.start(stream_), "launch a kernel");
}

}  // namespace cuelbo::detail
