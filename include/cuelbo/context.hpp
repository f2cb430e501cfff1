#pragma once

#include <cstddef>
#include <memory>
#include <string>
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

struct ContextOptions {
  Device device = Device::automatic;
  Precision precision = Precision::f64;
  /// CPU threads, up to 1024; 0 takes OpenMP's default. Results do not depend on it.
  int threads = 0;
  /// The CUDA device's number; -1 takes the calling thread's current one.
  int gpu = -1;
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

}  // namespace cuelbo
