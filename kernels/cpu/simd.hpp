// What the CPU kernels share. Each instruction set gets its own namespace, because the same source
// is compiled for several in one library.
#pragma once

#include "cpu/stop.hpp"
#include "cpu/thread_pool.hpp"
#include "stages/batch.hpp"

#define CUELBO_JOIN_TOKENS(a, b) a##b
#define CUELBO_JOIN(a, b) CUELBO_JOIN_TOKENS(a, b)
#define CUELBO_SIMD_NAMESPACE cuelbo::kernels::cpu::CUELBO_JOIN(bytes, CUELBO_PACK_BYTES)

namespace CUELBO_SIMD_NAMESPACE {  // NOLINT(modernize-concat-nested-namespaces)

template <class Real>
using Native = Pack<Real, CUELBO_PACK_BYTES / sizeof(Real)>;

/// Calls f(0) ... f(tasks - 1). Tasks are fixed by the sizes alone and share no output, so the bits
/// do not depend on the thread count. `work` is a rough count of operations: waking threads costs
/// more than a small job does.
template <class F>
void for_each_task(int threads, Index tasks, Index work, const F& f) {
  constexpr Index kWorthThreads = 1 << 14;
  constexpr Index kLightBlocksPerThread = 4;
  constexpr Index kMostBlocks = 1 << 20;
  // Taking a block, or asking whether to stop, costs too much to do for each light task.
  const bool light = work < kWorthThreads * tasks;
  const Index blocks = threads == 1 || work < kWorthThreads
                           ? 1
                           : at_most(tasks, light ? kLightBlocksPerThread * threads : kMostBlocks);
  const StopToken stop;
  const auto run_block = [&](Index block) {
    const Index end = (block + 1) * tasks / blocks;
    for (Index task = block * tasks / blocks; task < end && (light || !stop.requested()); ++task)
      f(task);
  };
  parallel_for(threads, static_cast<std::int32_t>(blocks), BlockFunction(&run_block));
}

/// Combines the lanes in double, by halves, which is a shorter chain than lane by lane.
template <class V, class Combine>
CUELBO_INLINE double fold_lanes(V v, Combine combine) {
  if constexpr (kIsPack<V>) {
    constexpr int kHalf = kLanes<V> / 2;
    constexpr auto kLaneNumbers = std::make_integer_sequence<int, kHalf>();
    return fold_lanes(combine(lanes_from<0>(v, kLaneNumbers), lanes_from<kHalf>(v, kLaneNumbers)),
                      combine);
  } else {
    return v;
  }
}

template <class V>
CUELBO_INLINE double sum_lanes(V v) {
  return fold_lanes(v, [](auto a, auto b) { return a + b; });
}

/// One core's lanes as a team. Positions past the last whole pack are taken as scalars.
struct LaneTeam {
  using V = Native<double>;

  template <class F>
  [[nodiscard]] CUELBO_INLINE double sum(Index count, const F& f) const {
    const auto add = [](auto a, auto b) { return a + b; };
    return fold(count, 0, add, f);
  }

  template <class F>
  [[nodiscard]] CUELBO_INLINE auto sums(Index count, const F& f) const {
    using Terms = decltype(f(Cursor<V>{}));
    const auto add = [](auto& sums, const auto& terms) {
      CUELBO_UNROLL
      for (int j = 0; j < Terms::kSize; ++j) sums.items[j] += terms.items[j];
    };
    Terms packs{};
    Index i = 0;
    for (; i + kLanes<V> <= count; i += kLanes<V>) add(packs, f(Cursor<V>{i}));
    Array<double, Terms::kSize> totals{};
    for (int j = 0; i > 0 && j < Terms::kSize; ++j) totals.items[j] = sum_lanes(packs.items[j]);
    for (; i < count; ++i) add(totals, f(Cursor<double>{i}));
    return totals;
  }

  template <class F>
  [[nodiscard]] CUELBO_INLINE double max(Index count, const F& f) const {
    const auto larger = [](auto a, auto b) { return at_least(a, b); };
    return fold(count, -kInfinity, larger, f);
  }

  template <class F>
  CUELBO_INLINE void each(Index count, const F& f) const {
    Index i = 0;
    for (; i + kLanes<V> <= count; i += kLanes<V>) f(Cursor<V>{i});
    for (; i < count; ++i) f(Cursor<double>{i});
  }

  [[nodiscard]] static bool leads() { return true; }
  static void sync() {}

 private:
  template <class Combine, class F>
  static CUELBO_INLINE double fold(Index count, double identity, Combine combine, const F& f) {
    constexpr Index kStep = kLanes<V>;
    V even = splat<V>(identity);  // two chains, to hide the latency of each step
    V odd = even;
    Index i = 0;
    for (; i + 2 * kStep <= count; i += 2 * kStep) {
      even = combine(even, f(Cursor<V>{i}));
      odd = combine(odd, f(Cursor<V>{i + kStep}));
    }
    if (i + kStep <= count) {
      even = combine(even, f(Cursor<V>{i}));
      i += kStep;
    }
    double result = i == 0 ? identity : fold_lanes(combine(even, odd), combine);
    for (; i < count; ++i) result = combine(result, f(Cursor<double>{i}));
    return result;
  }
};

}  // namespace CUELBO_SIMD_NAMESPACE
