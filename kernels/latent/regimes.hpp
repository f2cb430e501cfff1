// Markov switching between normals, with the states summed out.
#pragma once

#include "latent/common.hpp"

namespace cuelbo::kernels {

inline constexpr int kMostRegimes = 6;

/// The rows of a RegimeChain's batches. Each of these fields has one for every state, and the last
/// one for every pair, in the order (from, to).
enum RegimeParameter { kRegimeMean, kRegimeInverseSd, kRegimeStart, kRegimeTransition };
/// Expected counts, and sums of standardised residuals, given the whole series.
enum RegimeCount { kVisits, kResiduals, kSquaredResiduals, kFirstVisit, kMoves };

/// The forward algorithm over a series of `rows` values, and optionally the smoothing pass back.
struct RegimeChain : LongStage {
  int states = 0;
  const double* series = nullptr;
  Batch parameters;
  double* log_likelihoods = nullptr;
  Batch counts;              ///< Optional.
  double* trails = nullptr;  ///< With counts: `states` numbers for each value.
  Batch probabilities;       ///< Optional, with counts: a row for each state at each value.

  template <class V, int K = 1>
  CUELBO_INLINE void at(Index draw) const {
    if (states == K) {
      filter<V, K>(draw);
      if (counts) smooth<V, K>(draw);
    } else if constexpr (K < kMostRegimes) {
      at<V, K + 1>(draw);
    }
  }

 private:
  template <class V, int K>
  [[nodiscard]] CUELBO_INLINE V parameter(int field, int index, Index draw) const {
    return parameters.get<V>(field * K + index, draw);
  }
  template <class V, int K>
  [[nodiscard]] CUELBO_INLINE V residual(Index t, int state, Index draw) const {
    return (series[t] - parameter<V, K>(kRegimeMean, state, draw)) *
           parameter<V, K>(kRegimeInverseSd, state, draw);
  }
  template <class V, int K>
  CUELBO_INLINE void predict(const V (&now)[K], V (&next)[K], Index draw) const {
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) {
      next[j] = V{};
      CUELBO_UNROLL
      for (int i = 0; i < K; ++i)
        next[j] += now[i] * parameter<V, K>(kRegimeTransition, i * K + j, draw);
    }
  }

  template <class V, int K>
  CUELBO_INLINE void filter(Index draw) const {
    V expected[K];
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) expected[j] = parameter<V, K>(kRegimeStart, j, draw);
    LogProduct<V> totals;
    V misfit{};
    for (Index t = 0; t < rows; ++t) {
      V now[K];
      V least = splat<V>(kInfinity);
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V r = residual<V, K>(t, j, draw);
        now[j] = 0.5 * r * r;
        least = at_most(now[j], least);
      }
      // Measured from the nearest state, an outlier's densities cannot all underflow.
      V total{};
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        now[j] = expected[j] * (parameter<V, K>(kRegimeInverseSd, j, draw) * decay(now[j] - least));
        total += now[j];
      }
      misfit += least;
      totals.multiply(total);
      const V share = 1 / total;
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        now[j] *= share;
        if (counts) Trail<V>(trails, rows * K, draw).set(t * K + j, now[j]);
      }
      predict<V, K>(now, expected, draw);
    }
    store(log_likelihoods + draw,
          totals.value() - misfit - kHalfLogTwoPi * static_cast<double>(rows));
  }

  template <class V, int K>
  CUELBO_INLINE void smooth(Index draw) const {
    const Trail<V> filtered(trails, rows * K, draw);
    V sums[kMoves + K][K] = {};
    V(&later)[K] = sums[kFirstVisit];
    for (Index t = rows - 1; t >= 0; --t) {
      V now[K];
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) now[j] = filtered.get(t * K + j);
      if (t + 1 < rows) {
        V surprise[K];
        predict<V, K>(now, surprise, draw);
        CUELBO_UNROLL
        for (int j = 0; j < K; ++j) surprise[j] = later[j] / surprise[j];
        CUELBO_UNROLL
        for (int i = 0; i < K; ++i) {
          V total{};
          CUELBO_UNROLL
          for (int j = 0; j < K; ++j) {
            const V move =
                now[i] * parameter<V, K>(kRegimeTransition, i * K + j, draw) * surprise[j];
            sums[kMoves + i][j] += move;
            total += move;
          }
          now[i] = total;
        }
      }
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V r = residual<V, K>(t, j, draw);
        later[j] = now[j];
        sums[kVisits][j] += now[j];
        sums[kResiduals][j] += now[j] * r;
        sums[kSquaredResiduals][j] += now[j] * r * r;
        if (probabilities) probabilities.set(t * K + j, draw, now[j]);
      }
    }
    CUELBO_UNROLL
    for (int i = 0; i < (kMoves + K) * K; ++i) counts.set(i, draw, sums[i / K][i % K]);
  }
};

}  // namespace cuelbo::kernels
