// The passes over a long array of log weights that their evidence and diagnostics need. Each item
// is a run of `width` of them, and the last run may be short.
#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

struct WeightRuns : TeamStage {
  const double* log_weights = nullptr;
  Index count = 0;
};

/// Each run's largest log weight, taking NaN as plus infinity.
struct FindPeaks : WeightRuns {
  double* peaks = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share run = share_of(item, width, count);
    const double peak = team.max(run.count, [&](auto at) {
      const auto l = at(log_weights + run.first);
      return l < kInfinity ? l : at.constant(kInfinity);
    });
    if (team.leads()) peaks[item] = peak;
  }
};

/// Copies the chosen runs next to each other, filling a short one with minus infinity.
struct GatherRuns : WeightRuns {
  const Index* chosen = nullptr;
  double* gathered = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share run = share_of(chosen[item], width, count);
    double* to = gathered + item * width;
    team.each(run.count, [&](auto at) { at.set(to, at(log_weights + run.first)); });
    team.each(width - run.count, [&](auto at) { at.set(to + run.count, at.constant(-kInfinity)); });
  }
};

/// How far weights fall short of a cutoff.
struct Shortfall {
  double sum = 0;
  double squares = 0;
  double zero_weights = 0;
};

/// A weight is exp(log weight - peak).
struct SumShortfalls : WeightRuns {
  double peak = 0;
  double cutoff = 0;
  Shortfall* sums = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share run = share_of(item, width, count);
    const double* l = log_weights + run.first;
    const auto [own] = team.sums(run.count, [&](auto at) {
      const auto shortfall = at_least(cutoff - decay(peak - at(l)), at.constant(0));
      return array_of(shortfall, shortfall * shortfall,
                      at(l) == -kInfinity ? at.constant(1) : at.constant(0));
    });
    if (team.leads()) sums[item] = {own[0], own[1], own[2]};
  }
};

/// For each of several thetas, the mean of log(1 - theta x) over `width` excesses x: the shape of
/// the generalised Pareto distribution that fits them best at that theta.
struct ParetoShapes : TeamStage {
  const double* excesses = nullptr;
  const double* thetas = nullptr;
  double* shapes = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const double theta = thetas[item];
    const double sum = team.sum(width, [&](auto at) { return log1p(-theta * at(excesses)); });
    if (team.leads()) shapes[item] = sum / static_cast<double>(width);
  }
};

}  // namespace cuelbo::kernels
