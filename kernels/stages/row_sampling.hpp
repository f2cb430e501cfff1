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
/// predictor is its centre, plus its regression on the log dispersion, plus noise of its own.
struct LocalRows : DrawStage {
  RegressionRows regression;
  Index first = 0;
  Reals couplings;
  Reals spreads;
  Batch noise;
  Batch slopes;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    regression.likelihood.visit([&](auto chosen) { add_rows<decltype(chosen), V>(draw); });
  }

 private:
  template <class L, class V>
  CUELBO_INLINE void add_rows(Index draw) const {
    using Real = ScalarOf<V>;
    const RegressionRows& r = regression;
    const V prepared = r.prepare<L, V>(draw);
    const V dispersion = L::kHasDispersion ? r.deviation.get<V>(r.features, draw) : V{};
    for (Index done = 0; done < rows; done += kMaxRunRows) {
      Run<L, V> run;
      V coupled{};
      for (Index i = done; i < at_most(done + kMaxRunRows, rows); ++i) {
        const Index row = first + i;
        const Real coupling = couplings.as<Real>()[row];
        const V d = noise.get<V>(i, draw) * spreads.as<Real>()[row] + dispersion * coupling +
                    r.centred.as<Real>()[row];
        const V slope = run.add(d, r.observed.as<Row<Real>>()[row], prepared);
        slopes.set(i, draw, slope);
        coupled += slope * coupling;
      }
      add_to(r.sums.value(0) + draw, run.value());
      add_to(r.sums.dispersion_slope(0) + draw, run.dispersion_slope() + coupled);
    }
  }
};

}  // namespace cuelbo::kernels
