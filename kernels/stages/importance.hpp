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
    const auto shortfall = [&](auto at) {
      return at_least(cutoff - decay(peak - at(l)), at.constant(0));
    };
    const Shortfall own{team.sum(run.count, shortfall),
                        team.sum(run.count, [&](auto at) { return shortfall(at) * shortfall(at); }),
                        team.sum(run.count, [&](auto at) {
                          return at(l) == -kInfinity ? at.constant(1) : at.constant(0);
                        })};
    if (team.leads()) sums[item] = own;
  }
};

}  // namespace cuelbo::kernels
