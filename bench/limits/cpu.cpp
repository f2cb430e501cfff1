// Compiled once for each instruction set, as the kernels are.
#include <atomic>
#include <vector>

#include "cpu/simd.hpp"
#include "limits/loops.hpp"
#include "timing.hpp"

namespace cuelbo::bench {
namespace {

using CUELBO_SIMD_NAMESPACE::Native;

constexpr int kRepeats = 40;
std::atomic<double> sink = 1;

/// The fastest time in which every thread calls f(its number).
template <class F>
double time_on_all(int threads, const F& f) {
  return fastest_of(kRepeats, [&] {
    kernels::cpu::parallel_for(threads, threads, kernels::cpu::BlockFunction(&f));
  });
}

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
    const kernels::Index share = kCount / kStep / threads_ * kStep;
    const double seconds = time_on_all(threads_, [&](kernels::Index thread) {
      V sums[4] = {};
      for (kernels::Index i = thread * share; i < (thread + 1) * share; i += kStep) {
        for (int j = 0; j < 4; ++j) sums[j] += kernels::load<V>(numbers.data() + i + j * kStep / 4);
      }
      sink = CUELBO_SIMD_NAMESPACE::sum_lanes(sums[0] + sums[1] + sums[2] + sums[3]) > 0 ? 1 : 0;
    });
    return static_cast<double>(share * threads_) * sizeof(double) / seconds;
  }

 private:
  template <class V>
  [[nodiscard]] double rate(Loop loop) const {
    const int steps = loop == Loop::multiply_add ? 1 << 20
                      : loop == Loop::sigmoid    ? 1 << 17
                                                 : 1 << 14;
    const double results = 1.0 * steps * kChains * kernels::kLanes<V> * threads_;
    return results / time_on_all(threads_, [&](kernels::Index /*thread*/) {
             sink = std::isnan(spin<V>(loop, steps, sink)) ? 0 : 1;
           });
  }

  int threads_ = kernels::cpu::default_threads();
};

}  // namespace

template <>
std::unique_ptr<Rates> cpu_rates<CUELBO_PACK_BYTES>() {
  return std::make_unique<CpuRates>();
}

}  // namespace cuelbo::bench
