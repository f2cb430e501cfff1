// How long a job should take on each kind of device. The CPU's rate is measured, and the GPU's
// figures are on paper. `cuelbo_costs` sets these estimates beside real times.
#pragma once

#include <algorithm>
#include <limits>

#include "runtime/workload.hpp"

namespace cuelbo::detail {

/// Operations a second, in one SIMD lane of one core.
inline constexpr double kLaneRate = 2.5e9;
/// Operations a second in f32, on a full multiprocessor.
inline constexpr double kMultiprocessorRate = 1e11;
/// Operations a second on one GPU thread, whose latencies nothing hides.
inline constexpr double kGpuThreadRate = 1e8;
/// Bytes a second, from pageable memory.
inline constexpr double kUploadRate = 1e10;
/// For one batch of launches and the wait for it.
inline constexpr double kWaitSeconds = 4e-5;
/// For a job's allocations, and the loading of each kernel at its first launch.
inline constexpr double kSetUpSeconds = 0.02;
inline constexpr double kCompileSeconds = 0.3;
/// To start the driver and a context, and load the kernels.
inline constexpr double kColdStartSeconds = 1;
/// To load the kernels, where other code in the process has started CUDA.
inline constexpr double kWarmStartSeconds = 0.05;
/// The estimates are rough, so a GPU must promise to be this many times as fast.
inline constexpr double kGpuMargin = 1.5;

struct CpuSpeed {
  int threads = 1;
  int pack_bytes = 16;
};

/// By default, a card that no real one beats.
struct GpuSpeed {
  double multiprocessors = std::numeric_limits<double>::infinity();
  int single_to_double = 1;  ///< How many times as many multiply-adds it does in f32.
};

inline bool is_double(const Workload& work, Precision precision) {
  return work.in_double || precision == Precision::f64;
}

inline double cpu_seconds(const Workload& work, Precision precision, const CpuSpeed& cpu) {
  const double lanes = cpu.pack_bytes / (is_double(work, precision) ? 8.0 : 4.0);
  return work.operations / (kLaneRate * lanes * cpu.threads);
}

/// Once the card has started.
inline double gpu_seconds(const Workload& work, Precision precision, const GpuSpeed& gpu) {
  // In f64, exp and log also lose the special-function units.
  const double slowdown = is_double(work, precision) ? 2 * gpu.single_to_double : 1;
  const double busy = work.operations * slowdown / (kMultiprocessorRate * gpu.multiprocessors);
  return std::max(busy, work.span / kGpuThreadRate) + work.waits * kWaitSeconds +
         work.bytes / kUploadRate + kSetUpSeconds + (work.compiles ? kCompileSeconds : 0);
}

}  // namespace cuelbo::detail
