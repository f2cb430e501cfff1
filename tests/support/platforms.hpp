// A fixture that runs a test on each back end and precision.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "runtime/backend.hpp"
#include "support/data.hpp"

namespace cuelbo::test {

struct Platform {
  Device device;
  Precision precision;
  int pack_bytes = 0;  ///< 0 for the widest.
};

/// With `every_width`, also the narrower instruction sets that this processor has.
inline std::vector<Platform> platforms(bool every_width = false) {
  std::vector<Platform> all;
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    for (const int bytes : every_width ? detail::supported_pack_bytes() : std::vector{0}) {
      all.push_back({Device::cpu, precision, bytes});
    }
    all.push_back({Device::cuda, precision});
  }
  return all;
}

inline std::string platform_name(const testing::TestParamInfo<Platform>& info) {
  const Platform& p = info.param;
  return std::string(name(p.device)) + (p.pack_bytes > 0 ? std::to_string(8 * p.pack_bytes) : "") +
         "_" + std::string(name(p.precision));
}

/// Skips the current test, or fails it if a GPU was promised, when there is none.
inline void require_gpu() {
  const DeviceInfo gpu = devices().at(1);
  if (gpu.usable) return;
  ASSERT_NE(environment("CUELBO_REQUIRE_GPU"), "1") << gpu.detail;
  GTEST_SKIP() << "CUDA test skipped, with no GPU or simulator: " << gpu.detail;
}

class OnPlatform : public testing::TestWithParam<Platform> {
 protected:
  void SetUp() override {
    if (on_gpu()) require_gpu();
  }

  static bool on_gpu() { return GetParam().device == Device::cuda; }
  static bool single() { return GetParam().precision == Precision::f32; }
  /// Whether kernels run under a simulator or sanitizer, thousands of times slower.
  static bool slow() {
    return on_gpu() && (environment("PTXSIM") == "1" || environment("CUELBO_SMALL_TESTS") == "1");
  }

  Context& context() {
    if (!context_) context_.emplace(ContextOptions{GetParam().device, GetParam().precision});
    return *context_;
  }

 private:
  std::optional<Context> context_;
};

}  // namespace cuelbo::test
