// Compiled once for each instruction set, as the kernels are.
#include <omp.h>

#include <vector>

#include "cpu/simd.hpp"
#include "limits/loops.hpp"
#include "timing.hpp"

namespace cuelbo::bench {
namespace {

using CUELBO_SIMD_NAMESPACE::Native;

constexpr int kRepeats = 40;
volatile double sink = 1;

class CpuRates final : public Rates {
 public:
  [[nodiscard]] double results(Loop loop, bool single_precision) const override {
    return single_precision ? rate<Native<float>>(loop) : rate<Native<double>>(loop);
  }

  /// From an array as large as the benchmark's log weights, and far larger than any cache.
  [[nodiscard]] double bytes_read() const override {
    using V = Native<double>;
    constexpr kernels::Index kCount = 1 << 24;
    constexpr kernels::Index kStep = kernels::Index{4} * kernels::kLanes<V>;
    const std::vector<double> numbers(kCount, 1);
    return kCount * sizeof(double) / fastest_of(kRepeats, [&] {
#pragma omp parallel
             {
               V sums[4] = {};
#pragma omp for
               for (kernels::Index i = 0; i < kCount; i += kStep) {
                 for (int j = 0; j < 4; ++j)
                   sums[j] += kernels::load<V>(numbers.data() + i + j * kStep / 4);
               }
#pragma omp critical
               sink = CUELBO_SIMD_NAMESPACE::sum_lanes(sums[0] + sums[1] + sums[2] + sums[3]) > 0
                          ? 1
                          : 0;
             }
           });
  }

 private:
  template <class V>
  static double rate(Loop loop) {
    const int steps = loop == Loop::multiply_add ? 1 << 20
                      : loop == Loop::sigmoid    ? 1 << 17
                                                 : 1 << 14;
    const double results = 1.0 * steps * kChains * kernels::kLanes<V> * omp_get_max_threads();
    return results / fastest_of(kRepeats, [&] {
             const double start = sink;
#pragma omp parallel
             {
               const double sum = spin<V>(loop, steps, start);
#pragma omp critical
               sink = std::isnan(sum) ? 0 : 1;
             }
           });
  }
};

}  // namespace

template <>
std::unique_ptr<Rates> cpu_rates<CUELBO_PACK_BYTES>() {
  return std::make_unique<CpuRates>();
}

}  // namespace cuelbo::bench
