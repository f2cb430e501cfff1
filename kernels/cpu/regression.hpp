// The fused regression kernel. A tile of linear predictors (96 rows by one strip of draws) is
// computed, turned into slopes and multiplied back into the gradient without leaving the L1 cache.
// The products and the likelihood's exponentials use the same vector units, so their bare times
// (see cuelbo_limits) add up to a floor on this kernel's time.
#pragma once

#include "cpu/products.hpp"
#include "cpu/runner.hpp"
#include "stages/regression.hpp"

namespace CUELBO_SIMD_NAMESPACE {  // NOLINT(modernize-concat-nested-namespaces)

/// Adds a tile's terms to the sums, and replaces its linear predictors by their slopes.
template <class Real, class K>
void apply_likelihood(const RegressionRows& s, Index split, Share rows, Index draw, Real* tile) {
  using V = Native<Real>;
  const Real* centred = s.centred.as<Real>() + rows.first;
  const Row<Real>* observed = s.observed.as<Row<Real>>() + rows.first;
  Extras<K, V> prepared[kStripPacks];
  for (Index p = 0; p < kStripPacks; ++p) prepared[p] = s.prepared<K, V>(draw + p * kLanes<V>);

  Run<K, V> runs[kStripPacks];
  const auto add_rows = [&](auto keep_slopes) __attribute__((always_inline)) {
    for (Index i = 0; i < rows.count; ++i) {
      const Row<Real> row = observed[i];
      const Real centre = centred[i];
      CUELBO_UNROLL
      for (Index p = 0; p < kStripPacks; ++p) {
        Real* cell = tile + i * kStripDraws<Real> + p * kLanes<V>;
        const V slope = runs[p].add(load<V>(cell) + centre, row, prepared[p]);
        if constexpr (keep_slopes) store(cell, slope);
      }
    }
  };
  const bool gradient = s.sums.has_gradient();
  gradient ? add_rows(std::true_type{}) : add_rows(std::false_type{});

  CUELBO_UNROLL
  for (Index p = 0; p < kStripPacks; ++p) {
    add_to(s.sums.value(split) + draw + p * kLanes<V>, runs[p].value());
    for (int k = 0; gradient && k < kExtraCount<K>; ++k)
      add_to(s.sums.slope(split, s.features + k) + draw + p * kLanes<V>, runs[p].extra_slope(k));
  }
}

template <class Real>
void run(const RegressionRows& s, int threads) {
  constexpr Index kStrip = kStripDraws<Real>;
  void (*apply)(const RegressionRows&, Index, Share, Index, Real*) = nullptr;
  s.kernel.visit([&](auto chosen) { apply = apply_likelihood<Real, decltype(chosen)>; });

  const Index groups = ceil_div(s.draws, kTaskDraws);
  const Index work = s.draws * s.rows * (s.features + 16) / 8;
  const StopToken stop;
  for_each_task(threads, groups * s.sums.splits, work, [&](Index task) {
    const Index split = task % s.sums.splits;
    const Share draws = share_of(task / s.sums.splits, kTaskDraws, round_up(s.draws, kStrip));
    for (Index sum = 0; sum < s.sums.per_split; ++sum) {
      std::memset(s.sums.value(split) + sum * s.sums.stride + draws.first, 0,
                  static_cast<std::size_t>(draws.count) * sizeof(double));
    }
    alignas(64) Real tile[kMaxRunRows * kStrip];
    const Share all = s.split_rows(split);
    const Index ahead_step = ceil_div(kBlockRows, draws.count / kStrip);
    // Rows are the outer loop, so the design is read from memory once for all of a task's draws.
    for (Index done = 0; done < all.count; done += kMaxRunRows) {
      if (done > 0 && done % (Index{64} * kMaxRunRows) == 0 && stop.requested()) return;
      const Share rows{all.first + done, at_most<Index>(all.count - done, kMaxRunRows)};
      const Real* x = s.design.as<Real>() + rows.first * s.features;
      for (Index draw = draws.first; draw < draws.first + draws.count; draw += kStrip) {
        // The strips share the fetching of the next tile.
        const Index ahead = rows.first + kMaxRunRows +
                            (draw - draws.first) / kStrip * ahead_step * (kMaxRunRows / kBlockRows);
        store_product<Real, true>(
            {x, s.features, 1, s.deviation.row<Real>(0) + draw, s.deviation.stride, s.features,
             false, s.design.as<Real>() + at_most(ahead, s.rows) * s.features, ahead_step},
            rows.count, tile, kStrip);
        apply(s, split, rows, draw, tile);
        if (!s.sums.has_gradient()) continue;
        add_product<Real>({x, 1, s.features, tile, kStrip, rows.count}, s.features,
                          s.sums.slope(split, 0) + draw, s.sums.stride);
      }
    }
  });
}

}  // namespace CUELBO_SIMD_NAMESPACE
