#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo {

namespace detail {
class Dispatcher;
class Session;
}  // namespace detail

enum class Device {
  automatic,  ///< For each job, whichever should finish it first. A small job never starts CUDA.
  cpu,
  cuda,  ///< An error if there is no usable GPU.
};

/// The precision of draws and of per-row work. Log weights and long sums are always double.
enum class Precision { f64, f32 };

/// Where an array lives. Device memory needs a CUDA context.
enum class Memory { host, device };

/// Supplies a context's working memory, on its device and aligned to 64 bytes. Give both functions
/// or neither. A block is released only once the stream has finished with it.
struct Allocator {
  std::function<void*(std::size_t bytes)> allocate{};  ///< Throws or returns null if it cannot.
  std::function<void(void* memory, std::size_t bytes)> release{};
};

struct Progress {
  std::string_view task;   ///< Such as "optimising".
  std::int64_t done = 0;   ///< Draws made for this task, or in a sweep, models.
  std::int64_t total = 0;  ///< 0 if it is not known.
};

/// Where a result was computed.
struct Placement {
  Device device = Device::automatic;  ///< Stays `automatic` if it is not known.
  std::string hardware{};             ///< The CPU's instruction set, or the GPU's name.
  std::string reason{};  ///< Why `automatic` chose it, or passed over a GPU. Otherwise empty.
};

/// Several GPUs for one context. Sweeps and estimate_shared use them all, and other jobs the first.
struct GpuShare {
  /// These must all work. If there are none, it takes those of the node's GPUs that can be started.
  std::vector<int> gpus{};
  int rank = 0;  ///< This process's place among those on the node, which deal the GPUs out.
  int size = 1;  ///< The processes on the node.
};

struct ContextOptions {
  Device device = Device::automatic;
  Precision precision = Precision::f64;
  /// CPU threads, up to 1024. Results do not depend on it. 0 follows OMP_NUM_THREADS or the calling
  /// program's OpenMP, and otherwise takes every core that the calling thread may use.
  int threads = 0;
  /// The CUDA device's number; -1 takes the calling thread's current one. Giving a number or a
  /// stream turns `automatic` into `cuda`.
  int gpu = -1;
  /// A cudaStream_t on that device, which must outlive the context. If null, the context makes its
  /// own; for the default stream, pass cudaStreamLegacy.
  void* stream = nullptr;
  Allocator allocator{};
  /// Called on the calling thread, for each chunk of draws or batch of models. Return false to stop
  /// the call, which then throws Cancelled.
  std::function<bool(const Progress&)> progress{};
  std::optional<GpuShare> share{};  ///< In place of `gpu` and `stream`.
};

/// Owns a device's stream, threads and working memory, and keeps the last model's data there.
/// Use a context from one thread at a time; separate contexts are independent.
class CUELBO_API Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// The device of its Estimators and of device memory: never `automatic`. Under `automatic` that
  /// is a GPU if one can be started, which asking does. A result's `placement` says where it ran.
  [[nodiscard]] Device device() const;
  [[nodiscard]] Precision precision() const;
  /// The cudaStream_t that all its GPU work goes on. Null if `device` is the CPU.
  [[nodiscard]] void* stream() const;

  /// Frees its working memory and the last model's data. It keeps its streams and compiled models.
  void release_memory();

  /// For the library's own use.
  [[nodiscard]] detail::Dispatcher& dispatcher() const;
  [[nodiscard]] detail::Session& session() const;

 private:
  std::unique_ptr<detail::Dispatcher> dispatcher_;
};

struct DeviceInfo {
  Device device = Device::cpu;
  int gpu = -1;  ///< For ContextOptions::gpu.
  bool usable = false;
  std::string name;
  std::string detail;  ///< What it offers, or why it cannot be used.
};

/// The CPU, then each GPU, or one unusable entry that says why there is none.
CUELBO_API std::vector<DeviceInfo> devices();

/// The library's version, as "MAJOR.MINOR.PATCH".
CUELBO_API std::string_view version();

}  // namespace cuelbo
