// What a posterior needs of a chunk of weighted draws: their moments, and a few of them to keep.
#pragma once

#include "math/random_bits.hpp"
#include "stages/importance.hpp"

namespace cuelbo::kernels {

/// The draw that stands for a run.
struct ChosenDraw {
  Index draw = 0;
  double log_weight = 0;  ///< Of the whole run. It is NaN unless all its log weights are finite.
};

/// Sets each draw's weight, relative to the peak, and chooses one draw of each run by weight.
struct ChooseDraws : WeightRuns {
  const double* peak = nullptr;
  std::uint64_t seed = 0;
  double* weights = nullptr;
  ChosenDraw* chosen = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share run = share_of(item, width, count);
    const double* l = log_weights + run.first;
    double* w = weights + run.first;
    const double highest = *peak;
    const double total = team.sum(run.count, [&](auto at) {
      const auto weight = decay(highest - at(l));
      at.set(w, weight);
      return weight + 0 * at(l);
    });
    team.sync();
    if (!team.leads()) return;
    const auto bits = philox<std::uint32_t>({{static_cast<std::uint32_t>(item), 0, 0, 0}}, seed);
    double left = total * (bits.word[0] + 0.5) * 0x1p-32;
    Index i = 0;
    for (; i + 1 < run.count && left > w[i]; ++i) left -= w[i];
    chosen[item] = {run.first + i, highest + log(total)};
  }
};

/// Copies the chosen draws next to each other.
struct GatherChosen : CellStage {
  const ChosenDraw* chosen = nullptr;
  Batch in;
  Batch out;

  template <class V>
  CUELBO_INLINE void at(Index row, Index first) const {
    using Real = ScalarOf<V>;
    for (Index i = first; i < at_most(first + kLanes<V>, draws); ++i)
      out.row<Real>(row)[i] = in.row<Real>(row)[chosen[i].draw];
  }
};

/// How an unknown's deviation becomes an offset of the value that is reported.
struct OffsetRule {
  bool relative = false;  ///< Whether the unknown is a logarithm.
  double per_unit = 1;    ///< Sums are in units that keep their squares in range.

  template <class V>
  [[nodiscard]] static CUELBO_INLINE V relative_offset(V deviation) {
    // The cap only keeps draws of no weight from overflowing.
    return exponential(at_most(deviation, splat<V>(100))).minus_one;
  }
};

struct DrawSums {
  double offsets = 0;  ///< These two are weighted,
  double squared_offsets = 0;
  double deviations = 0;  ///< and these are not.
  double squared_deviations = 0;
};

/// For each slot of `width` draws, and within that for each row.
struct SumDraws : TeamStage {
  Index draws = 0;
  Index rows = 0;
  Batch deviation;
  const double* weights = nullptr;
  const OffsetRule* rules = nullptr;
  DrawSums* sums = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Share share = share_of(item / rows, width, draws);
    const OffsetRule rule = rules[item % rows];
    const Real* own = deviation.row<Real>(item % rows) + share.first;
    const auto [all] = team.sums(share.count, [&](auto at) {
      const auto plain = at(own) * rule.per_unit;
      const auto offset =
          rule.relative ? OffsetRule::relative_offset(at(own)) * rule.per_unit : plain;
      const auto weighted = at(weights + share.first) * offset;
      return array_of(weighted, weighted * offset, plain, plain * plain);
    });
    if (team.leads()) sums[item] = {all[0], all[1], all[2], all[3]};
  }
};

}  // namespace cuelbo::kernels
