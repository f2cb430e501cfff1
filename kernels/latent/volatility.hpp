// Stochastic volatility: y_t ~ N(0, exp h_t), where h is a stationary autoregression. Its q is that
// prior times a site exp(pull_t h_t - stiffness_t h_t^2 / 2) at each time, which is the form of the
// best Gauss-Markov q. A Kalman filter normalises it.
#pragma once

#include "latent/scan.hpp"
#include "math/random_bits.hpp"

namespace cuelbo::kernels {

/// The rows of a VolatilityPath's parameters.
enum VolatilityParameter {
  kLevel,
  kPersistence,
  kShockVariance,
  kStationaryVariance,
  kVolatilityParameters
};

/// A normal in homogeneous coordinates: its mean and its variance, each times a scale. The filter's
/// Moebius maps are linear in them, and no step waits for a division.
enum NormalCoordinate { kScaledMean, kScaledVariance, kCommonScale, kNormalCoordinates };
template <class V>
using ScaledNormal = Array<V, kNormalCoordinates>;

/// The steps of one draw's Kalman filter.
template <class V>
struct Autoregression {
  V level;
  V persistence;
  V shock;

  CUELBO_INLINE Autoregression(const Batch& parameters, Index draw)
      : level(parameters.get<V>(kLevel, draw)),
        persistence(parameters.get<V>(kPersistence, draw)),
        shock(parameters.get<V>(kShockVariance, draw)) {}

  static CUELBO_INLINE ScaledNormal<V> observe(const ScaledNormal<V>& h, double stiffness,
                                               double pull) {
    return array_of(h[kScaledMean] + pull * h[kScaledVariance], h[kScaledVariance],
                    h[kCommonScale] + stiffness * h[kScaledVariance]);
  }
  [[nodiscard]] CUELBO_INLINE ScaledNormal<V> predict(const ScaledNormal<V>& h) const {
    return array_of(persistence * h[kScaledMean] + level * (1 - persistence) * h[kCommonScale],
                    shock * h[kCommonScale] + persistence * persistence * h[kScaledVariance],
                    h[kCommonScale]);
  }
};

struct VolatilityStage : BlockStage {
  const double* stiffnesses = nullptr;
  const double* pulls = nullptr;
  Batch parameters{};
  BlockMatrices forward{};
};

/// Each block's map from the prediction of its first h to that of the next block's.
struct VolatilityTransfers : VolatilityStage {
  template <class V>
  CUELBO_INLINE void at(Index cell) const {
    const TimeBlock block = block_of(cell);
    if (block.draw >= sets) return;
    const Autoregression<V> prior(parameters, block.draw);
    auto transfer = identity_matrix<V, kNormalCoordinates>();
    for (Index t = block.first; t < block.end; ++t) {
      map_rows(transfer, [&](const ScaledNormal<V>& row) {
        return prior.predict(prior.observe(row, stiffnesses[t], pulls[t]));
      });
    }
    forward.put(forward.cell_of(*this, block), transfer);
  }
};

/// Over each block: its part of the ELBO of a draw's q, or of the log weight of one path from it.
struct VolatilityPath : VolatilityStage {
  /// A longer block is filtered twice, first to checkpoints and then a segment at a time, so that
  /// what the smoother reads stays in a core's cache.
  static constexpr Index kSegment = 1024;

  const double* squares = nullptr;
  double* scratch = nullptr;
  bool sampled = false;
  std::uint64_t seed = 0;
  std::uint32_t round = 0;
  BlockMatrices backward{};
  /// For each cell. Without them, it sets `backward` to each block's affine map from the next
  /// block's first h to its own.
  double* values = nullptr;
  Batch path{};  ///< Optional, with values: the mean and the variance of each h.

  /// Of each cell's scratch: a mean and a variance for each step of a segment, and each checkpoint.
  [[nodiscard]] CUELBO_INLINE Index scratch_numbers() const {
    return 2 * (at_most(rows, Index{kSegment}) + ceil_div(rows, kSegment));
  }

  template <class V>
  CUELBO_INLINE void at(Index cell) const {
    const TimeBlock block = block_of(cell);
    if (block.draw >= sets) return;
    const Autoregression<V> prior(parameters, block.draw);
    const DrawScratch<V> checkpoints(scratch, scratch_numbers(), cell);
    const DrawScratch<V> filtered = checkpoints.from(2 * ceil_div(rows, kSegment));
    V value = splat<V>(-kHalfLogTwoPi * static_cast<double>(block.end - block.first));

    const Index last = (block.end - block.first - 1) / kSegment;
    ScaledNormal<V> h = unscaled(forward.reach(
        *this, block,
        array_of(prior.level, parameters.get<V>(kStationaryVariance, block.draw), splat<V>(1))));
    for (Index segment = 0; segment <= last; ++segment) {
      checkpoints.set(2 * segment, h[kScaledMean]);
      checkpoints.set(2 * segment + 1, h[kScaledVariance]);
      if (segment < last) h = filter<false>(prior, h, segment_of(block, segment), filtered, value);
    }

    const bool ends = block.end == steps;
    h = array_of(V{}, V{}, splat<V>(1));
    if (values != nullptr) h = unscaled(backward.reach(*this, block, h));
    Smoother<V> later{h[kScaledMean], h[kScaledVariance], splat<V>(ends ? 0 : 1)};
    Normals<V> normals(*this, block.draw, sampled && !ends ? steps - block.end + 1 : 0);
    for (Index segment = last; segment >= 0; --segment) {
      h = array_of(checkpoints.get(2 * segment), checkpoints.get(2 * segment + 1), splat<V>(1));
      h = filter<true>(prior, h, segment_of(block, segment), filtered, value);
      if (ends && segment == last) {
        // Back from the step after the last.
        later.mean = h[kScaledMean];
        later.variance = h[kScaledVariance];
        if (sampled) later.mean += sqrt(later.variance) * normals.next();
      }
      smooth(prior, later, normals, segment_of(block, segment), filtered, value);
    }

    if (values != nullptr) return store(values + cell, value);
    backward.put(
        backward.cell_of(*this, block),
        array_of(array_of(later.gain, V{}, V{}), array_of(V{}, later.gain * later.gain, V{}),
                 array_of(later.mean, later.variance, splat<V>(1))));
  }

 private:
  /// An h given the whole series, and its mean's slope in that of the h after the block.
  template <class V>
  struct Smoother {
    V mean;
    V variance;
    V gain;
  };

  /// One draw's standard normals from the `first` on, on a stream that no other draws use.
  template <class V>
  class Normals {
   public:
    CUELBO_INLINE Normals(const VolatilityPath& s, Index draw, Index first) : seed_(s.seed) {
      U draws{};
      for (int lane = 0; lane < kLanes<V>; ++lane)
        set_lane(draws, lane, static_cast<std::uint32_t>(draw + lane));
      counter_ = {{splat<U>(first / 4), draws, splat<U>(s.round), splat<U>(0xffffff00U)}};
      while (taken_ < first % 4) next();
    }

    CUELBO_INLINE V next() {
      if (taken_++ % 4 == 0) {
        normals_from_bits(philox(counter_, seed_).word, made_);
        counter_.word[0] += 1;
      }
      // They move down a place, so as to stay in registers.
      const V normal = made_[0];
      CUELBO_UNROLL
      for (int i = 0; i < 3; ++i) made_[i] = made_[i + 1];
      return normal;
    }

   private:
    using U = Like<std::uint32_t, V>;
    std::uint64_t seed_;
    Words<U> counter_{};
    V made_[4] = {};
    unsigned taken_ = 0;
  };

  static CUELBO_INLINE TimeBlock segment_of(const TimeBlock& block, Index segment) {
    const Index first = block.first + segment * kSegment;
    return {segment, block.draw, first, at_most(first + kSegment, block.end)};
  }

  template <class V>
  static CUELBO_INLINE ScaledNormal<V> unscaled(const ScaledNormal<V>& h) {
    const V inverse = 1 / h[kCommonScale];
    return array_of(h[kScaledMean] * inverse, h[kScaledVariance] * inverse, splat<V>(1));
  }

  /// From the prediction of a segment's first h to that of the next one's, both unscaled. If it
  /// keeps the steps, it also adds the log of their normaliser to `value`.
  template <bool Keeps, class V>
  [[nodiscard]] CUELBO_INLINE ScaledNormal<V> filter(const Autoregression<V>& prior,
                                                     ScaledNormal<V> h, const TimeBlock& segment,
                                                     DrawScratch<V> filtered, V& value) const {
    constexpr Index kRun = 8;  // each of whose steps multiplies the scale by under 1e38
    for (Index run = segment.first; run < segment.end; run += kRun) {
      [[maybe_unused]] V expected = h[kScaledMean];
      for (Index t = run; t < at_most(run + kRun, segment.end); ++t) {
        const ScaledNormal<V> seen = prior.observe(h, stiffnesses[t], pulls[t]);
        h = prior.predict(seen);
        if constexpr (Keeps) {
          const V inverse = 1 / seen[kCommonScale];
          const V mean = seen[kScaledMean] * inverse;
          value += 0.5 * (pulls[t] * mean + expected * (pulls[t] - stiffnesses[t] * mean));
          expected = h[kScaledMean] * inverse;
          filtered.set(2 * (t - segment.first), mean);
          filtered.set(2 * (t - segment.first) + 1, seen[kScaledVariance] * inverse);
        }
      }
      if constexpr (Keeps) value -= 0.5 * log(h[kCommonScale]);
      h = unscaled(h);
    }
    return h;
  }

  /// A sampled h has no variance left.
  template <class V>
  CUELBO_INLINE void smooth(const Autoregression<V>& prior, Smoother<V>& later, Normals<V>& normals,
                            const TimeBlock& segment, DrawScratch<V> filtered, V& value) const {
    const V persistence = prior.persistence;
    V& mean = later.mean;
    V& variance = later.variance;
    for (Index t = segment.end - 1; t >= segment.first; --t) {
      const V own = filtered.get(2 * (t - segment.first));
      const V spread = filtered.get(2 * (t - segment.first) + 1);
      const V share = spread / (persistence * persistence * spread + prior.shock);
      const V gain = persistence * share;
      mean = own + gain * (mean - (prior.level + persistence * (own - prior.level)));
      variance = sampled ? V{} : share * prior.shock + gain * gain * variance;
      if (sampled) mean += sqrt(share * prior.shock) * normals.next();
      if (values == nullptr) {
        later.gain *= gain;
        continue;
      }
      if (squares[t] > 0) value -= 0.5 * squares[t] * exp(0.5 * variance - mean);
      value += 0.5 * stiffnesses[t] * (mean * mean + variance) - (0.5 + pulls[t]) * mean;
      if (!path) continue;
      path.set(2 * t, segment.draw, mean);
      path.set(2 * t + 1, segment.draw, variance);
    }
  }
};

/// Sets the sites of `items` times a share of the way from `from` toward the best for `width` paths
/// on average, which is a natural-gradient step. Without paths, it goes toward where they were.
struct MoveSites : TeamStage {
  const double* squares = nullptr;
  const double* from = nullptr;  ///< The stiffnesses, and then the pulls.
  double* sites = nullptr;
  double share = 1;
  Batch path;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index t) const {
    const Array<double, 2> aim = path ? best(team, t) : array_of(sites[t], sites[items + t]);
    if (!team.leads()) return;
    CUELBO_UNROLL
    for (int i = 0; i < 2; ++i)
      sites[i * items + t] = from[i * items + t] + share * (aim[i] - from[i * items + t]);
  }

 private:
  template <class Team>
  [[nodiscard]] CUELBO_INLINE Array<double, 2> best(const Team& team, Index t) const {
    const Array<double, 2> sums = team.sums(width, [&](auto at) {
      const auto mean = at(path.row<double>(2 * t));
      const auto precision =
          exp(at_most(0.5 * at(path.row<double>(2 * t + 1)) - mean, at.constant(50)));
      return array_of(precision, precision * (1 + mean));
    });
    const double weight = 0.5 * squares[t] / static_cast<double>(width);
    return array_of(weight * sums[0], weight * sums[1] - 0.5);
  }
};

}  // namespace cuelbo::kernels
