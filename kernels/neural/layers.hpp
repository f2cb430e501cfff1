// What every network is made of: one product for all three passes, and the optimiser's step.
#pragma once

#include "math/elementary.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

/// The exponential linear unit. Its slope is continuous, and follows from its value.
template <class V>
CUELBO_INLINE V activation(V x) {
  return at_least(x, decay(-at_most(x, V{})) - 1);
}
template <class V>
CUELBO_INLINE V activation_slope(V value) {
  return at_most(value, V{}) + 1;
}

enum class Finish { plain, activate, times_slope };

/// out = matrix * in, where the matrix is rows x depth, or the transpose of depth x rows.
struct Dense {
  Index draws = 0;
  Index rows = 0;
  Index depth = 0;
  Batch matrix;
  bool transposed = false;
  Batch in;
  Batch out;
  Finish finish = Finish::plain;
  Batch activations{};  ///< For times_slope.

  template <Finish How, class V>
  CUELBO_INLINE void write(Index row, Index draw, V value) const {
    if constexpr (How == Finish::activate) value = activation(value);
    if constexpr (How == Finish::times_slope)
      value *= activation_slope(activations.get<V>(row, draw));
    out.set(row, draw, value);
  }
};

/// Draw i becomes a copy of row `first` + i of the source, or of row picks[i]. Padding is zeroed.
struct Transpose : CellStage {
  Batch source;
  Batch out;
  Index first = 0;
  const Index* picks = nullptr;

  template <class Real>
  [[nodiscard]] CUELBO_INLINE const Real* from(Index draw) const {
    return source.row<Real>(picks == nullptr ? first + draw : picks[draw]);
  }
  /// For a scalar. A CPU has a kernel of its own, which reads on into the source's padding.
  template <class Real>
  CUELBO_INLINE void at(Index row, Index draw) const {
    out.set(row, draw, from<Real>(draw)[row]);
  }
};

/// One double for each draw, in the working precision. Each is 1 if there are none.
template <class V>
CUELBO_INLINE V coefficient_at(const double* coefficients, Index draw) {
  if (coefficients == nullptr) return splat<V>(1);
  return convert<ScalarOf<V>>(load<Like<double, V>>(coefficients + draw));
}

struct ScaleDraws : CellStage {
  const double* weights = nullptr;
  Batch values;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    values.set(row, draw, values.get<V>(row, draw) * coefficient_at<V>(weights, draw));
  }
};

/// Adds up each row's `runs` runs of `width` draws, with weights if those are given.
struct SumRuns : TeamStage {
  Index runs = 1;
  Batch in;
  Batch out;
  const double* weights = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Index first = item % runs * width;
    const Real* x = in.row<Real>(item / runs) + first;
    const double sum = team.sum(
        width, [&](auto at) { return weights == nullptr ? at(x) : at(x) * at(weights + first); });
    if (team.leads()) out.row<Real>(item / runs)[item % runs] = static_cast<Real>(sum);
  }
};

/// Adam (Kingma and Ba 2015), uphill.
struct AdamStep : CellStage {
  Batch values;
  Batch gradient;
  Batch mean;
  Batch square;
  double rate = 0;  ///< With the correction for the moments' start at zero.
  Batch average{};  ///< If given, it moves this share of the way to the new values.
  double average_share = 0;
  Batch log_units{};  ///< If given, each step is in these units.

  static constexpr double kMeanMemory = 0.9;
  static constexpr double kSquareMemory = 0.99;

  template <class V>
  CUELBO_INLINE void at(Index row, Index draw) const {
    const auto towards = [&](const Batch& kept, V fresh, double share) {
      const V before = kept.get<V>(row, draw);
      const V after = before + splat<V>(share) * (fresh - before);
      // A weight that no row uses would decay into subnormal numbers, which are slow.
      kept.set(row, draw, abs(after) < splat<V>(1e-30) ? V{} : after);
      return after;
    };
    const V slope = clamp(gradient.get<V>(row, draw), -1e15, 1e15);  // f32 must hold its square
    V step = splat<V>(rate) * towards(mean, slope, 1 - kMeanMemory) /
             (sqrt(towards(square, slope * slope, 1 - kSquareMemory)) + splat<V>(1e-6));
    if (log_units) step *= exp(log_units.get<V>(row, draw));
    const V value = values.get<V>(row, draw) + step;
    values.set(row, draw, value);
    if (average) towards(average, value, average_share);
  }
};

}  // namespace cuelbo::kernels
