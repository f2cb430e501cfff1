// From log weights to a bound and the coefficients of its gradient.
#pragma once

#include "math/elementary.hpp"
#include "math/moments.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// Gives each group of `width` draws its log mean weight.
struct WeighGroups : TeamStage {
  double* log_weights = nullptr;
  bool normalise = false;  ///< Whether to replace the log weights by the gradient's coefficients.
  double* values = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index group) const {
    double* l = log_weights + group * width;
    const double peak = team.max(width, [&](auto at) { return at(l); });
    const double total = team.sum(width, [&](auto at) { return decay(peak - at(l)); });
    if (normalise) team.each(width, [&](auto at) { at.set(l, decay(peak - at(l)) / total); });
    if (team.leads()) values[group] = peak + log(total / static_cast<double>(width));
  }
};

/// Multiplies each draw's gradient by its coefficient.
struct WeighGradient : DrawStage {
  const double* coefficients = nullptr;
  Batch gradient;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const V coefficient = convert<ScalarOf<V>>(load<Like<double, V>>(coefficients + draw));
    for (Index row = 0; row < rows; ++row) {
      // A draw of no weight adds nothing, even where its gradient has overflowed.
      gradient.set(row, draw, coefficient == 0 ? V{} : coefficient * gradient.get<V>(row, draw));
    }
  }
};

/// Replaces antithetic pairs by their means.
struct AveragePairs : TeamStage {
  const double* values = nullptr;
  double* means = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index pair) const {
    if (team.leads()) means[pair] = 0.5 * (values[2 * pair] + values[2 * pair + 1]);
  }
};

/// Merges values into running moments. Slot i takes the `width` values from position i * width on,
/// where the first value given is at position `origin`.
struct Tally : TeamStage {
  const double* values = nullptr;
  Index count = 0;
  Index origin = 0;
  Moments* slots = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index slot) const {
    const Share share = share_of(slot, width, count, origin);
    if (share.count == 0) return;
    const double* x = values + share.first;
    Moments m{static_cast<double>(share.count)};
    // Measured from the first value, equal values have exactly their own mean and no spread.
    m.mean = x[0] + team.sum(share.count, [&](auto at) { return at(x) - x[0]; }) / m.count;
    const auto square = [&](auto at) { return (at(x) - m.mean) * (at(x) - m.mean); };
    m.squares = team.sum(share.count, square);
    m.cubes = team.sum(share.count, [&](auto at) { return square(at) * (at(x) - m.mean); });
    m.fourths = team.sum(share.count, [&](auto at) { return square(at) * square(at); });
    if (team.leads()) slots[slot] = merge(slots[slot], m);
  }
};

}  // namespace cuelbo::kernels
