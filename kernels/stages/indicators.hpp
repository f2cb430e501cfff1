// Discrete draws, written as indicators: 0 or 1 for a Bernoulli, and one-hot for a categorical.
#pragma once

#include "math/special.hpp"
#include "stages/batch.hpp"

namespace cuelbo::kernels {

struct Indicators : DrawStage {
  /// Where each categorical's rows end. With none, each row is a Bernoulli.
  const Index* ends = nullptr;
  Reals log_probabilities;  ///< For Bernoullis, log odds.
  Reals probabilities;
  double temperature = 0;  ///< Above 0, draws are relaxed (Jang et al. 2017; Maddison et al. 2017).
  Batch z;
};

/// Sets z by the Gumbel-max trick, and the log weights to -log q, which is linear in z.
struct DrawIndicators : Indicators {
  Batch noise;
  double log_normaliser = 0;  ///< -log q where z is all zeros.
  double* log_weights = nullptr;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const auto* logs = log_probabilities.as<ScalarOf<V>>();
    for (Index row = 0, block = 0; row < rows; ++block) {
      const Index end = ends == nullptr ? row + 1 : ends[block];
      // A Bernoulli's rival outcome has no row, and a score of 0.
      V peak = splat<V>(ends == nullptr ? 0 : -kInfinity);
      for (Index i = row; i < end; ++i) {
        const V score = perturbation(noise.get<V>(i, draw)) + logs[i];
        z.set(i, draw, score);
        peak = at_least(score, peak);
      }
      V total = ends == nullptr ? share(V{}, peak, V{}) : V{};
      for (Index i = row; i < end; ++i) {
        const V own = share(z.get<V>(i, draw), peak, total);
        z.set(i, draw, own);
        total += own;
      }
      for (; row < end; ++row) z.set(row, draw, z.get<V>(row, draw) / total);
    }
    fill<V>(log_weights + draw, log_normaliser);
    add_rows_to<V>(log_weights + draw, 0, rows,
                   [&](Index row) { return z.get<V>(row, draw) * -logs[row]; });
  }

 private:
  /// Logistic noise for a Bernoulli, and Gumbel noise otherwise, from a normal.
  template <class V>
  [[nodiscard]] CUELBO_INLINE V perturbation(V normal) const {
    const V tail = normal_tail_factor(abs(normal)) * decay(normal * normal * ScalarOf<V>(0.5));
    const V near = log(tail);
    const V far = log1p(-tail);
    if (ends == nullptr) return normal < 0 ? near - far : far - near;
    return -log(normal < 0 ? -near : -far);
  }

  /// Before normalising. Of tied outcomes, the first wins.
  template <class V>
  [[nodiscard]] CUELBO_INLINE V share(V score, V peak, V earlier) const {
    if (temperature > 0) return decay((peak - score) * splat<V>(1 / temperature));
    return score == peak ? 1 - earlier : V{};
  }
};

/// Replaces the model's gradient by each draw's share of the gradient in the logits.
struct IndicatorGradient : Indicators {
  const double* scores = nullptr;  ///< The score coefficients, unless draws are relaxed.
  Batch gradient;

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    using Real = ScalarOf<V>;
    const auto surprise = [&](Index row) {
      return z.get<V>(row, draw) - probabilities.as<Real>()[row];
    };
    if (temperature == 0) {
      const V score = convert<Real>(load<Like<double, V>>(scores + draw));
      for (Index row = 0; row < rows; ++row) gradient.set(row, draw, score * surprise(row));
      return;
    }
    const auto slope = [&](Index row) {
      return gradient.get<V>(row, draw) - log_probabilities.as<Real>()[row];
    };
    for (Index row = 0, block = 0; row < rows; ++block) {
      const Index end = ends == nullptr ? row + 1 : ends[block];
      V mean{};
      for (Index i = row; i < end; ++i) mean += z.get<V>(i, draw) * slope(i);
      for (; row < end; ++row) {
        gradient.set(
            row, draw,
            z.get<V>(row, draw) * (slope(row) - mean) * splat<V>(1 / temperature) - surprise(row));
      }
    }
  }
};

}  // namespace cuelbo::kernels
