// Stochastic volatility: y_t ~ N(0, exp h_t), where h is a stationary autoregression. Its q is that
// prior times a site exp(pull_t h_t - stiffness_t h_t^2 / 2) at each time, which is the form of the
// best Gauss-Markov q. A Kalman filter normalises it.
#pragma once

#include "latent/common.hpp"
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

/// Over a series of `rows` values: the ELBO of each draw's q, or the log weight of one path from
/// it.
struct VolatilityPath : LongStage {
  const double* squares = nullptr;
  const double* stiffnesses = nullptr;
  const double* pulls = nullptr;
  Batch parameters;
  /// The forward pass: two numbers for each value. At 100,000 steps that is 13 MB a core, which
  /// outgrows its cache, so time then rises faster than the length.
  double* scratch = nullptr;
  double* values = nullptr;
  bool sampled = false;
  std::uint64_t seed = 0;
  std::uint32_t round = 0;
  Batch path;  ///< Optional, unless sampled: the mean and the variance of each h.

  template <class V>
  CUELBO_INLINE void at(Index draw) const {
    const DrawScratch<V> filtered(scratch, 2 * rows, draw);
    const V level = parameters.get<V>(kLevel, draw);
    const V persistence = parameters.get<V>(kPersistence, draw);
    const V shock = parameters.get<V>(kShockVariance, draw);

    V mean = level;
    V variance = parameters.get<V>(kStationaryVariance, draw);
    V value = splat<V>(-kHalfLogTwoPi * static_cast<double>(rows));
    LogProduct<V> shrinkages;
    for (Index t = 0; t < rows; ++t) {
      const V shrinkage = 1 / (1 + stiffnesses[t] * variance);
      shrinkages.multiply(shrinkage);
      value += shrinkage * (mean * (pulls[t] - 0.5 * stiffnesses[t] * mean) +
                            (0.5 * pulls[t] * pulls[t]) * variance);
      mean = (mean + variance * pulls[t]) * shrinkage;
      variance *= shrinkage;
      filtered.set(2 * t, mean);
      filtered.set(2 * t + 1, variance);
      mean = level + persistence * (mean - level);
      variance = persistence * persistence * variance + shock;
    }

    // Back from the step after the last. A sampled h has no variance left.
    Normals<V> normals(*this, draw);
    if (sampled) mean += sqrt(variance) * normals.next();
    for (Index t = rows - 1; t >= 0; --t) {
      const V own = filtered.get(2 * t);
      const V share =
          filtered.get(2 * t + 1) / (persistence * persistence * filtered.get(2 * t + 1) + shock);
      const V gain = persistence * share;
      mean = own + gain * (mean - level - persistence * (own - level));
      variance = sampled ? V{} : share * shock + gain * gain * variance;
      if (sampled) mean += sqrt(share * shock) * normals.next();
      if (squares[t] > 0) value -= 0.5 * squares[t] * exp(0.5 * variance - mean);
      value += 0.5 * stiffnesses[t] * (mean * mean + variance) - (0.5 + pulls[t]) * mean;
      if (!path) continue;
      path.set(2 * t, draw, mean);
      path.set(2 * t + 1, draw, variance);
    }
    store(values + draw, value + 0.5 * shrinkages.value());
  }

 private:
  /// One draw's standard normals, on a stream that no other draws use.
  template <class V>
  class Normals {
   public:
    CUELBO_INLINE Normals(const VolatilityPath& s, Index draw)
        : seed_(s.seed), counter_{{U{}, U{}, splat<U>(s.round), splat<U>(0xffffff00U)}} {
      for (int lane = 0; lane < kLanes<V>; ++lane)
        set_lane(counter_.word[1], lane, static_cast<std::uint32_t>(draw + lane));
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
    Words<U> counter_;
    V made_[4] = {};
    unsigned taken_ = 0;
  };
};

}  // namespace cuelbo::kernels
