#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo {

namespace detail {
class Session;
}

enum class Device {
  automatic,  ///< CUDA if a usable GPU is present, and otherwise the CPU.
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

struct ContextOptions {
  Device device = Device::automatic;
  Precision precision = Precision::f64;
  /// CPU threads, up to 1024; 0 takes OpenMP's default. Results do not depend on it.
  int threads = 0;
  /// The CUDA device's number; -1 takes the calling thread's current one.
  int gpu = -1;
  /// A cudaStream_t on that device, which must outlive the context. If null, the context makes its
  /// own; for the default stream, pass cudaStreamLegacy.
  void* stream = nullptr;
  Allocator allocator{};
  /// Called on the calling thread, for each chunk of draws or batch of models. Return false to stop
  /// the call, which then throws Cancelled.
  std::function<bool(const Progress&)> progress{};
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

  /// The device that was chosen: never `automatic`.
  [[nodiscard]] Device device() const;
  [[nodiscard]] Precision precision() const;
  /// The cudaStream_t that all its work goes on. Null on the CPU.
  [[nodiscard]] void* stream() const;

  /// For the library's own use.
  [[nodiscard]] detail::Session& session() const;

 private:
  std::unique_ptr<detail::Session> session_;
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
