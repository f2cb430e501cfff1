// Bare loops that keep one part of the hardware busy, on one core or one GPU thread. Each returns
// a number that depends on all its work.
#pragma once

#include <memory>

#include "math/random_bits.hpp"
#include "math/special.hpp"

namespace cuelbo::bench {

enum class Loop { multiply_add, sigmoid, normal };

/// Results in each lane at each step. They are independent, which hides their latency.
inline constexpr int kChains = 12;

template <class V>
CUELBO_INLINE double spin(Loop loop, int steps, double start) {
  using namespace kernels;
  V x[kChains];
  CUELBO_UNROLL
  for (int i = 0; i < kChains; ++i) {
    for (int lane = 0; lane < kLanes<V>; ++lane)
      set_lane(x[i], lane, static_cast<ScalarOf<V>>(start + i + lane));
  }
  const V half = splat<V>(start / 2);
  if (loop == Loop::multiply_add) {
    for (int step = 0; step < steps; step += 4) {
      CUELBO_UNROLL
      for (int i = 0; i < 4 * kChains; ++i) x[i % kChains] = x[i % kChains] * half + half;
    }
  } else if (loop == Loop::sigmoid) {
    for (int step = 0; step < steps; ++step) {
      CUELBO_UNROLL
      for (V& own : x) own = divide(half, decay(own) + 1);
    }
  } else {
    using U = Like<std::uint32_t, V>;
    U lanes = convert<std::uint32_t>(convert<std::int32_t>(x[0]));
    for (int block = 0; block < steps * kChains / 4; ++block, lanes += 64) {
      V normals[4];
      normals_from_bits(
          philox<U>({{lanes, lanes + 1, lanes + 2, lanes + 3}}, static_cast<std::uint64_t>(steps))
              .word,
          normals);
      x[1] += (normals[0] + normals[1]) + (normals[2] + normals[3]);
    }
  }
  V total{};
  CUELBO_UNROLL
  for (const V& own : x) total += own;
  double sum = 0;
  for (int lane = 0; lane < kLanes<V>; ++lane) sum += lane_of(total, lane);
  return sum;
}

/// What a device can do in a second.
class Rates {
 public:
  virtual ~Rates() = default;
  [[nodiscard]] virtual double results(Loop loop, bool single_precision) const = 0;
  [[nodiscard]] virtual double bytes_read() const = 0;
  /// 0 where there are no tensor cores. In f32, three TF32 products count as one.
  [[nodiscard]] virtual double tensor_multiply_adds(bool /*single_precision*/) const { return 0; }
};

template <int Bytes>
std::unique_ptr<Rates> cpu_rates();
std::unique_ptr<Rates> gpu_rates();

}  // namespace cuelbo::bench
