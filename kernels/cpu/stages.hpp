// How a core runs the stages that are written once for both back ends.
#pragma once

#include <concepts>

#include "cpu/products.hpp"
#include "cpu/simd.hpp"

namespace CUELBO_SIMD_NAMESPACE {

template <class Real, std::derived_from<DrawStage> S>
void run(const S& stage, int threads) {
  using V = Native<std::conditional_t<S::kInDouble, double, Real>>;
  // Whole strips are filled, so that the tiled kernels never read stale padding.
  const Index padded = round_up(stage.draws, at_most(kStripDraws<Real>, S::kGrain));
  const Index tasks = ceil_div(padded, S::kGrain);
  for_each_task(threads, tasks, 2 * padded * stage.rows, [&](Index task) __attribute__((flatten)) {
    const S local = stage;  // a copy, which the stage's own stores cannot alias
    const Share draws = share_of(task, S::kGrain, padded);
    for (Index draw = draws.first; draw < draws.first + draws.count; draw += kLanes<V>) {
      if constexpr (S::kInDouble) {
        local.template at<V, Real>(draw);
      } else {
        local.template at<V>(draw);
      }
    }
  });
}

template <class Real, std::derived_from<CellStage> S>
void run(const S& stage, int threads) {
  constexpr Index kBandRows = 64;
  const Index bands = ceil_div(stage.rows, kBandRows);
  const Index padded = round_up(stage.draws, kStripDraws<Real>);
  for_each_task(threads, ceil_div(padded, kDrawPadding) * bands, padded * stage.rows,
                [&](Index task) __attribute__((flatten)) {
                  const S local = stage;
                  const Share draws = share_of(task / bands, kDrawPadding, padded);
                  const Share rows = share_of(task % bands, kBandRows, local.rows);
                  for (Index row = rows.first; row < rows.first + rows.count; ++row) {
                    for (Index done = 0; done < draws.count; done += kLanes<Native<Real>>)
                      local.template at<Native<Real>>(row, draws.first + done);
                  }
                });
}

template <class Real, std::derived_from<TeamStage> S>
void run(const S& stage, int threads) {
  for_each_task(threads, stage.items, stage.items * stage.width,
                [&](Index item)
                    __attribute__((flatten)) { stage.template reduce<Real>(LaneTeam{}, item); });
}

}  // namespace CUELBO_SIMD_NAMESPACE
