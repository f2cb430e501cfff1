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
  Batch counts;  ///< Optional.
  double* scratch = nullptr;
  Batch probabilities;  ///< Optional, with counts: a row for each state at each value.

  /// Of each draw's scratch: its parameters and, with counts, every state's chance at every value.
  [[nodiscard]] CUELBO_INLINE Index scratch_numbers() const {
    return (kRegimeTransition + states + (counts ? rows : 0)) * states;
  }

  template <class V, int K = 1>
  CUELBO_INLINE void at(Index draw) const {
    if (states == K) {
      const DrawScratch<V> own(scratch, scratch_numbers(), draw);
      for (int i = 0; i < (kRegimeTransition + K) * K; ++i) own.set(i, parameters.get<V>(i, draw));
      const DrawScratch<V> filtered = own.from((kRegimeTransition + K) * K);
      filter<V, K>({own}, filtered, draw);
      if (counts) smooth<V, K>({own}, filtered, draw);
    } else if constexpr (K < kMostRegimes) {
      at<V, K + 1>(draw);
    }
  }

 private:
  /// A copy with a fixed step, or a GPU would spend two registers on each number's address.
  template <class V, int K>
  struct Parameters {
    DrawScratch<V> numbers;

    [[nodiscard]] CUELBO_INLINE V get(int field, int index) const {
      return numbers.get(field * K + index);
    }
    [[nodiscard]] CUELBO_INLINE V residual(double value, int state) const {
      return (value - get(kRegimeMean, state)) * get(kRegimeInverseSd, state);
    }
    /// The chance of a state on the next step.
    [[nodiscard]] CUELBO_INLINE V predict(const V (&now)[K], int state) const {
      V next{};
      CUELBO_UNROLL
      for (int i = 0; i < K; ++i) next += now[i] * get(kRegimeTransition, i * K + state);
      return next;
    }
  };

  template <class V, int K>
  CUELBO_INLINE void filter(Parameters<V, K> p, DrawScratch<V> filtered, Index draw) const {
    V expected[K];
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) expected[j] = p.get(kRegimeStart, j);
    LogProduct<V> totals;
    V misfit{};
    for (Index t = 0; t < rows; ++t) {
      V now[K];
      V least = splat<V>(kInfinity);
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V r = p.residual(series[t], j);
        now[j] = 0.5 * r * r;
        least = at_most(now[j], least);
      }
      // Measured from the nearest state, an outlier's densities cannot all underflow.
      V total{};
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        now[j] = expected[j] * (p.get(kRegimeInverseSd, j) * decay(now[j] - least));
        total += now[j];
      }
      misfit += least;
      totals.multiply(total);
      const V share = 1 / total;
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        now[j] *= share;
        if (counts) filtered.set(t * K + j, now[j]);
      }
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) expected[j] = p.predict(now, j);
    }
    store(log_likelihoods + draw,
          totals.value() - misfit - kHalfLogTwoPi * static_cast<double>(rows));
  }

  template <class V, int K>
  CUELBO_INLINE void smooth(Parameters<V, K> p, DrawScratch<V> filtered, Index draw) const {
    V sums[kMoves + K][K] = {};
    V(&later)[K] = sums[kFirstVisit];
    for (Index t = rows - 1; t >= 0; --t) {
      V now[K];
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) now[j] = filtered.get(t * K + j);
      if (t + 1 < rows) {
        V smoothed[K] = {};
        CUELBO_UNROLL
        for (int j = 0; j < K; ++j) {
          const V surprise = later[j] / p.predict(now, j);
          CUELBO_UNROLL
          for (int i = 0; i < K; ++i) {
            const V move = now[i] * p.get(kRegimeTransition, i * K + j) * surprise;
            sums[kMoves + i][j] += move;
            smoothed[i] += move;
          }
        }
        CUELBO_UNROLL
        for (int i = 0; i < K; ++i) now[i] = smoothed[i];
      }
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V r = p.residual(series[t], j);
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
