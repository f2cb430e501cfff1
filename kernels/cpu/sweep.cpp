#include "cpu/sweep.hpp"

#include <atomic>

#include "cpu/simd.hpp"
#include "sweep/linear_model.hpp"
#include "sweep/sampled_model.hpp"

namespace CUELBO_SIMD_NAMESPACE {  // NOLINT(modernize-concat-nested-namespaces)
namespace {

struct SimdWarp {
  template <class T>
  using Of = Native<T>;

  template <class V>
  static constexpr Index first() {
    return 0;
  }
  template <class V>
  static constexpr Index step() {
    return kLanes<V>;
  }

  static CUELBO_INLINE double sum(Native<double> v) { return sum_lanes(v); }
  static CUELBO_INLINE double max(Native<double> v) {
    double peak = v[0];
    for (int lane = 1; lane < kLanes<Native<double>>; ++lane) peak = at_least(peak, v[lane]);
    return peak;
  }
  template <class F>
  static CUELBO_INLINE void single(const F& f) {
    f();
  }
};

template <template <class> class Model>
__attribute__((noinline)) SweptResult solve(const SweepBatch& batch, Index task, double* scratch) {
  const SimdWarp warp;
  return Model<SimdWarp>(warp, batch, task, scratch).solve();
}

/// Models share nothing, so the bits do not depend on which worker takes which.
void sweep(const SweepBatch& batch) {
  const Index run = batch.most_stride > 0 ? 1 : 32;
  std::atomic<Index> next = 0;
  const StopToken stop;
  for_each_task(
      static_cast<int>(batch.warps), batch.warps, batch.tasks * (batch.most_stride + 8) * 64,
      [&](Index worker) {
        double* scratch = batch.scratch + worker * batch.scratch_doubles();
        for (Index first = next.fetch_add(run); first < batch.tasks; first = next.fetch_add(run)) {
          if (stop.requested()) return;
          for (Index task = first; task < at_most(first + run, batch.tasks); ++task) {
            const bool sampled =
                batch.designs[batch.task[task].design].method == SweepMethod::sampled;
            batch.results[task] =
                (sampled ? solve<SampledModel> : solve<LinearModel>)(batch, task, scratch);
          }
        }
      });
}

}  // namespace
}  // namespace CUELBO_SIMD_NAMESPACE

namespace cuelbo::kernels::cpu {

template <int Bytes>
void Sweeper<Bytes>::run(const SweepBatch& batch) {
  ::CUELBO_SIMD_NAMESPACE::sweep(batch);
}

template struct Sweeper<CUELBO_PACK_BYTES>;

}  // namespace cuelbo::kernels::cpu
