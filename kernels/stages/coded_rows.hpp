#pragma once

#include "stages/regression.hpp"

namespace cuelbo::kernels {

/// RegressionRows, for a design in which each row differs from a common one in a few columns. Each
/// of `draws` positions is one draw in one split, so that few draws still fill a device.
struct CodedRows : DrawStage {
  RegressionRows regression;  ///< Without its design.
  Reals common;
  Index width = 0;                       ///< The entries in each row,
  const std::int32_t* places = nullptr;  ///< their columns,
  Reals excesses;                        ///< and what they add to the common row.

  template <class V>
  CUELBO_INLINE void at(Index position) const {
    const Index split = position / regression.sums.stride;
    const Index draw = position % regression.sums.stride;
    if (draw >= regression.draws) return;
    regression.kernel.visit([&](auto chosen) { sum_rows<decltype(chosen), V>(split, draw); });
  }

 private:
  template <class K, class V>
  CUELBO_INLINE void sum_rows(Index split, Index draw) const {
    using Real = ScalarOf<V>;
    const RegressionRows& r = regression;
    const bool gradient = r.sums.has_gradient();
    for (Index sum = 0; sum < r.sums.per_split; ++sum)
      fill<V>(r.sums.value(split) + sum * r.sums.stride + draw, 0);
    V shared{};
    for (Index j = 0; j < r.features; ++j)
      shared += common.as<Real>()[j] * r.deviation.get<V>(j, draw);
    const Extras<K, V> prepared = r.prepared<K, V>(draw);

    const Share all = r.split_rows(split);
    V slopes{};
    for (Index done = 0; done < all.count; done += kMaxRunRows) {
      const Share part = share_of(done / kMaxRunRows, kMaxRunRows, all.count);
      Run<K, V> run;
      V run_slopes{};
      for (Index i = all.first + done; i < all.first + done + part.count; ++i) {
        const std::int32_t* place = places + i * width;
        const Real* excess = excesses.as<Real>() + i * width;
        V d = shared;
        for (Index e = 0; e < width; ++e) d += excess[e] * r.deviation.get<V>(place[e], draw);
        const V slope =
            run.add(d + r.centred.as<Real>()[i], r.observed.as<Row<Real>>()[i], prepared);
        if (!gradient) continue;
        run_slopes += slope;
        for (Index e = 0; e < width; ++e)
          add_to(r.sums.slope(split, place[e]) + draw, excess[e] * slope);
      }
      slopes += run_slopes;
      add_to(r.sums.value(split) + draw, run.value());
      CUELBO_UNROLL
      for (int k = 0; k < kExtraCount<K>; ++k) {
        if (gradient) add_to(r.sums.slope(split, r.features + k) + draw, run.extra_slope(k));
      }
    }
    for (Index j = 0; gradient && j < r.features; ++j)
      add_to(r.sums.slope(split, j) + draw, common.as<Real>()[j] * slopes);
  }
};

}  // namespace cuelbo::kernels
