// Estimators that sample a regression's rows: minibatches, and noise for each row.
#pragma once

#include "stages/regression.hpp"

namespace cuelbo::kernels {

/// A regression's rows, in the back end's memory.
struct RowData {
  double* design = nullptr;
  double* shift = nullptr;
  Reals working_design;
  Reals observed;
};

/// Copies the chosen rows, each of `width` features, next to each other.
struct GatherRows : TeamStage {
  const Index* chosen = nullptr;
  RowData from;
  RowData to;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Index row = chosen[item];
    team.each(width, [&](auto at) {
      const auto x = at(from.design + row * width);
      at.set(to.design + item * width, x);
      store(to.working_design.as<Real>() + item * width + at.index, convert<Real>(x));
    });
    if (!team.leads()) return;
    to.shift[item] = from.shift[row];
    to.observed.as<Row<Real>>()[item] = from.observed.as<Row<Real>>()[row];
  }
};

/// Local reparameterisation (Kingma et al. 2015), for the `rows` rows from `first` on. A row's
/// predictor is its centre, plus its regression on the extras' logs, plus noise of its own.
struct LocalRows : DrawStage {
  RegressionRows regression;
  Index first = 0;
  Reals couplings;  ///< For each row, one for each extra.
  Reals spreads;
  Batch noise;
  Batch slopes;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    regression.kernel.visit([&](auto chosen) { add_rows<decltype(chosen), V>(draw); });
  }

 private:
  template <class K, class V>
  CUELBO_INLINE void add_rows(Index draw) const {
    using Real = ScalarOf<V>;
    const RegressionRows& r = regression;
    constexpr int kExtras = kExtraCount<K>;
    const Extras<K, V> prepared = r.prepared<K, V>(draw);
    Extras<K, V> deviations{};
    for (int k = 0; k < kExtras; ++k) deviations[k] = r.deviation.get<V>(r.features + k, draw);
    for (Index done = 0; done < rows; done += kMaxRunRows) {
      Run<K, V> run;
      Extras<K, V> coupled{};
      for (Index i = done; i < at_most(done + kMaxRunRows, rows); ++i) {
        const Index row = first + i;
        const Real* coupling = couplings.as<Real>() + row * kExtras;
        V d{};
        for (int k = 0; k < kExtras; ++k) d += deviations[k] * coupling[k];
        d = noise.get<V>(i, draw) * spreads.as<Real>()[row] + d + r.centred.as<Real>()[row];
        const V slope = run.add(d, r.observed.as<Row<Real>>()[row], prepared);
        slopes.set(i, draw, slope);
        for (int k = 0; k < kExtras; ++k) coupled[k] += slope * coupling[k];
      }
      add_to(r.sums.value(0) + draw, run.value());
      for (int k = 0; k < kExtras; ++k)
        add_to(r.sums.slope(0, r.features + k) + draw, run.extra_slope(k) + coupled[k]);
    }
  }
};

}  // namespace cuelbo::kernels
