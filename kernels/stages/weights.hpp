// From log weights to a bound and the coefficients of its gradient.
#pragma once

#include "math/moments.hpp"
#include "math/objectives.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

enum class Objective { power_mean, jackknife, thermodynamic };

/// Every gradient is the sum over draws of path * (the derivative of l through z alone) and score *
/// (the derivative of log q at fixed z). An estimator is a rule for these two coefficients.
enum class Rule {
  total,          ///< path is the draw's weight in the objective, and score is minus that.
  path_only,      ///< Sticking the landing, and its doubly reparameterised generalisation.
  score,          ///< No path.
  leave_one_out,  ///< No path, and a baseline from the rest of the group.
};

/// Where the coefficients go, one per draw. Any may be null.
struct Coefficients {
  double* path = nullptr;  ///< May be the log weights themselves, unless thermodynamic.
  double* score = nullptr;
  double* weight = nullptr;  ///< The value's derivative in l, for a model's own parameters.
};

/// Gives each group of `width` draws its value and its coefficients. The score coefficient that is
/// written is always a score-function estimator's, whose rule is `score_rule`.
struct WeighGroups : TeamStage {
  const double* log_weights = nullptr;
  double* values = nullptr;
  Objective objective = Objective::power_mean;
  double power = 1;
  double blend = 0;
  int steps = 0;
  Rule path_rule = Rule::total;
  Rule score_rule = Rule::score;
  double baseline = 0;
  Coefficients out{};
  /// Groups are taken `per_run` at a time, each run starting `run_stride` draws after the last.
  Index per_run = 1;
  Index run_stride = 0;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index group) const {
    const Index first = group / per_run * run_stride + group % per_run * width;
    const double* l = log_weights + first;
    double value = 0;
    if (objective == Objective::power_mean) {
      value = weigh_power_mean(team, first);
    } else if (objective == Objective::jackknife) {
      const Jackknife jackknife(team, l, width);
      value = jackknife.value;
      write(team, first, value, [&](auto at) { return jackknife.weight(at(l)); });
    } else {
      value = weigh_thermodynamic(team, first);
    }
    if (team.leads()) values[group] = value;
  }

 private:
  template <class Team, class Weight>
  CUELBO_INLINE void write(const Team& team, Index first, double value,
                           const Weight& weight) const {
    if (out.path == nullptr && out.score == nullptr) return;
    team.each(width, [&](auto at) {
      const auto w = weight(at);
      if (out.score != nullptr) at.set(out.score + first, value - baseline - w);
      if (out.weight != nullptr) at.set(out.weight + first, w);
      if (out.path != nullptr) at.set(out.path + first, w);
    });
  }

  template <class Team>
  CUELBO_INLINE double weigh_power_mean(const Team& team, Index first) const {
    const double* l = log_weights + first;
    const PowerMean mean(team, l, width, power, blend);
    if (out.score != nullptr && score_rule == Rule::leave_one_out) {
      const LeaveOneOutBaseline others(team, l, width, mean);
      team.each(width, [&](auto at) { at.set(out.score + first, others.coefficient(at(l))); });
    } else if (out.score != nullptr) {
      team.each(width, [&](auto at) { at.set(out.score + first, mean.score(at(l), baseline)); });
    }
    if (out.weight != nullptr) {
      team.each(width, [&](auto at) { at.set(out.weight + first, mean.weight(at(l))); });
    }
    if (out.path != nullptr) {
      team.each(width, [&](auto at) {
        at.set(out.path + first,
               path_rule == Rule::total ? mean.weight(at(l)) : mean.doubly_reparameterised(at(l)));
      });
    }
    return mean.value;
  }

  /// If any coefficient is wanted, `out.path` must be given: the weights are added up there.
  template <class Team>
  CUELBO_INLINE double weigh_thermodynamic(const Team& team, Index first) const {
    const double* l = log_weights + first;
    double value = 0;
    for (int j = 0; j < steps; ++j) {
      const double unit = 1.0 / (steps * steps);
      const double gap = (2 * j + 1) * unit;
      const TemperedMean knot(team, l, width, j * j * unit);
      value += gap * knot.value;
      if (out.path == nullptr) continue;
      double* sums = out.path + first;
      team.each(width, [&](auto at) {
        at.set(sums, (j == 0 ? at.constant(0) : at(sums)) + gap * knot.weight(at(l)));
      });
    }
    write(team, first, value, [&](auto at) { return at(out.path + first); });
    return value;
  }
};

/// The rows of a batch of coefficients.
inline constexpr Index kPathRow = 0;
inline constexpr Index kScoreRow = 1;
inline constexpr Index kPullRow = 2;    ///< path + score, which multiplies q's own pull.
inline constexpr Index kChoiceRow = 3;  ///< The score coefficient of a choice that has no path.
inline constexpr Index kCoefficientRows = 4;

/// Fills a batch of coefficients, and multiplies each draw's gradient by its path coefficient.
struct WeighGradient : DrawStage {
  Rule rule = Rule::total;
  Coefficients from;  ///< A missing path coefficient is 1.
  Batch coefficients;
  Batch gradient;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const auto read = [&](const double* values, int otherwise) {
      if (values == nullptr) return splat<V>(otherwise);
      return convert<ScalarOf<V>>(load<Like<double, V>>(values + draw));
    };
    const bool has_path = rule == Rule::total || rule == Rule::path_only;
    const V path = has_path ? read(from.path, 1) : V{};
    const V choice = read(from.score, 0);
    const V score = rule == Rule::total ? -path : has_path ? V{} : choice;
    coefficients.set(kPathRow, draw, path);
    coefficients.set(kScoreRow, draw, score);
    coefficients.set(kPullRow, draw, path + score);
    coefficients.set(kChoiceRow, draw, choice);
    if (has_path && from.path == nullptr) return;
    for (Index row = 0; row < rows; ++row) {
      // A draw of no weight adds nothing, even where its gradient has overflowed.
      gradient.set(row, draw, path == 0 ? V{} : path * gradient.get<V>(row, draw));
    }
  }
};

/// Adds q's pull to a gradient, by each draw's coefficient for it.
struct AddPull : DrawStage {
  Batch coefficients;
  Batch pull;
  Batch gradient;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const V coefficient = coefficients.get<V>(kPullRow, draw);
    for (Index row = 0; row < rows; ++row) {
      gradient.set(row, draw, gradient.get<V>(row, draw) + coefficient * pull.get<V>(row, draw));
    }
  }
};

/// The mean of each run of `width` values, less the matching `subtracted` if those are given.
struct AverageRuns : TeamStage {
  const double* values = nullptr;
  double* means = nullptr;
  const double* subtracted = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index run) const {
    const Index first = run * width;
    const double sum = team.sum(width, [&](auto at) {
      return subtracted == nullptr ? at(values + first)
                                   : at(values + first) - at(subtracted + first);
    });
    if (team.leads()) means[run] = sum / static_cast<double>(width);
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
    const auto [powers] = team.sums(share.count, [&](auto at) {
      const auto d = at(x) - m.mean;
      return array_of(d * d, d * d * d, (d * d) * (d * d));
    });
    m = {m.count, m.mean, powers[0], powers[1], powers[2]};
    if (team.leads()) slots[slot] = merge(slots[slot], m);
  }
};

}  // namespace cuelbo::kernels
