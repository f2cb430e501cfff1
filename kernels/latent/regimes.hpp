// Markov switching between normals, with the states summed out.
#pragma once

#include "latent/scan.hpp"

namespace cuelbo::kernels {

inline constexpr int kMostRegimes = kLargestScanOrder;

/// The rows of a RegimeChain's batches. Each of these fields has one for every state, and the last
/// one for every pair, in the order (from, to).
enum RegimeParameter { kRegimeMean, kRegimeInverseSd, kRegimeStationary, kRegimeTransition };
/// Expected counts, and sums of standardised residuals, given the whole series.
enum RegimeCount { kVisits, kResiduals, kSquaredResiduals, kFirstVisit, kMoves };

/// One draw's parameters, copied with a fixed step. Otherwise a GPU would spend two registers on
/// each number's address.
template <class V, int K>
class RegimeParameters {
 public:
  static constexpr int kNumbers = (kRegimeTransition + K) * K;

  CUELBO_INLINE RegimeParameters(const Batch& batch, Index draw, DrawScratch<V> copy)
      : numbers_(copy) {
    for (int i = 0; i < kNumbers; ++i) copy.set(i, batch.get<V>(i, draw));
  }

  [[nodiscard]] CUELBO_INLINE V get(int field, int index) const {
    return numbers_.get(field * K + index);
  }
  [[nodiscard]] CUELBO_INLINE V residual(double value, int state) const {
    return (value - get(kRegimeMean, state)) * get(kRegimeInverseSd, state);
  }

  /// Each state's density of a value is its share, times exp(-misfit) / sqrt(2 pi).
  struct Densities {
    Array<V, K> shares;
    V misfit;
  };
  [[nodiscard]] CUELBO_INLINE Densities densities(double value) const {
    Densities d{{}, splat<V>(kInfinity)};
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) {
      const V r = residual(value, j);
      d.shares[j] = 0.5 * r * r;
      d.misfit = at_most(d.shares[j], d.misfit);
    }
    // Measured from the nearest state, an outlier's densities cannot all underflow.
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j)
      d.shares[j] = get(kRegimeInverseSd, j) * decay(d.shares[j] - d.misfit);
    return d;
  }

  /// The chances of the states on the next step.
  [[nodiscard]] CUELBO_INLINE Array<V, K> predict(const Array<V, K>& now) const {
    return times(now, numbers_.from(Index{kRegimeTransition} * K));
  }
  /// Those times their densities of the next value.
  [[nodiscard]] CUELBO_INLINE Array<V, K> step(const Array<V, K>& now, const Densities& d) const {
    Array<V, K> next = predict(now);
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) next[j] *= d.shares[j];
    return next;
  }

 private:
  DrawScratch<V> numbers_;
};

struct RegimeStage : BlockStage {
  int states = 0;
  bool smooths = false;
  const double* series = nullptr;
  Batch parameters{};
  double* scratch = nullptr;
  BlockMatrices forward{};
  BlockMatrices backward{};  ///< If it smooths.

  /// Of each cell's scratch: its parameters and, to smooth, every state's chance before its block
  /// and at every value.
  [[nodiscard]] CUELBO_INLINE Index scratch_numbers() const {
    return (kRegimeTransition + states + (smooths ? rows + 1 : 0)) * states;
  }
};

/// Each block's transfer matrix, from the state before it to its last. Every move has a least
/// chance, which bounds the ratio of any two rows, so one scale serves them all.
struct RegimeTransfers : RegimeStage {
  template <class V, int K = 1>
  CUELBO_INLINE void at(Index cell) const {
    if (states == K) {
      const TimeBlock block = block_of(cell);
      if (block.draw >= sets) return;
      const RegimeParameters<V, K> p(parameters, block.draw, {scratch, scratch_numbers(), cell});
      SquareMatrix<V, K> transfer = identity_matrix<V, K>();
      for (Index t = block.first; t < block.end; ++t) {
        const auto densities = p.densities(series[t]);
        map_rows(transfer, [&](const Array<V, K>& row) { return p.step(row, densities); });
      }
      forward.put(forward.cell_of(*this, block), transfer);
      if (smooths) backward.put(backward.cell_of(*this, block), transfer, /*transposed=*/true);
    } else if constexpr (K < kMostRegimes) {
      at<V, K + 1>(cell);
    }
  }
};

/// The forward algorithm over each block, and optionally the smoothing pass back.
struct RegimeChain : RegimeStage {
  Batch results;        ///< Each cell's part of the log likelihood, and then of the counts.
  Batch probabilities;  ///< Optional, if it smooths: a row for each state at each value.

  template <class V, int K = 1>
  CUELBO_INLINE void at(Index cell) const {
    if (states == K) {
      const TimeBlock block = block_of(cell);
      if (block.draw >= sets) return;
      const DrawScratch<V> own(scratch, scratch_numbers(), cell);
      const RegimeParameters<V, K> p(parameters, block.draw, own);
      const DrawScratch<V> filtered = own.from(RegimeParameters<V, K>::kNumbers);
      results.set(0, cell, filter(p, filtered, block));
      if (smooths) smooth(p, filtered, block, cell);
    } else if constexpr (K < kMostRegimes) {
      at<V, K + 1>(cell);
    }
  }

 private:
  template <class V, int K>
  [[nodiscard]] CUELBO_INLINE V filter(const RegimeParameters<V, K>& p, DrawScratch<V> filtered,
                                       const TimeBlock& block) const {
    Array<V, K> now;
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) now[j] = p.get(kRegimeStationary, j);
    const auto normalise = [&](Index place) {
      V total = now[0];
      CUELBO_UNROLL
      for (int j = 1; j < K; ++j) total += now[j];
      now = scaled(now, 1 / total);
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        if (smooths) filtered.set(place * K + j, now[j]);
      }
      return total;
    };
    now = forward.reach(*this, block, now);
    normalise(0);
    LogProduct<V> totals;
    V misfit{};
    for (Index t = block.first; t < block.end; ++t) {
      const auto densities = p.densities(series[t]);
      now = p.step(now, densities);
      misfit += densities.misfit;
      totals.multiply(normalise(t + 1 - block.first));
    }
    return totals.value() - misfit - kHalfLogTwoPi * static_cast<double>(block.end - block.first);
  }

  template <class V, int K>
  CUELBO_INLINE void smooth(const RegimeParameters<V, K>& p, DrawScratch<V> filtered,
                            const TimeBlock& block, Index cell) const {
    Array<V, K> sums[kMoves + K] = {};
    Array<V, K>& smoothed = sums[kFirstVisit];
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) smoothed[j] = splat<V>(1);
    smoothed = backward.reach(*this, block, smoothed);
    CUELBO_UNROLL
    for (int j = 0; j < K; ++j) smoothed[j] *= filtered.get((block.end - block.first) * K + j);
    smoothed = scaled(smoothed, 1 / size_of_entries(smoothed));

    for (Index t = block.end - 1; t >= block.first; --t) {
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V r = p.residual(series[t], j);
        sums[kVisits][j] += smoothed[j];
        sums[kResiduals][j] += smoothed[j] * r;
        sums[kSquaredResiduals][j] += smoothed[j] * r * r;
        if (probabilities) probabilities.set(t * K + j, block.draw, smoothed[j]);
      }
      if (t == 0) break;
      Array<V, K> before;
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) before[j] = filtered.get((t - block.first) * K + j);
      const Array<V, K> expected = p.predict(before);
      Array<V, K> earlier{};
      CUELBO_UNROLL
      for (int j = 0; j < K; ++j) {
        const V surprise = smoothed[j] / expected[j];
        CUELBO_UNROLL
        for (int i = 0; i < K; ++i) {
          const V move = before[i] * p.get(kRegimeTransition, i * K + j) * surprise;
          sums[kMoves + i][j] += move;
          earlier[i] += move;
        }
      }
      smoothed = earlier;
    }
    if (block.number > 0) sums[kFirstVisit] = {};
    CUELBO_UNROLL
    for (int i = 0; i < (kMoves + K) * K; ++i) results.set(1 + i, cell, sums[i / K][i % K]);
  }
};

}  // namespace cuelbo::kernels
