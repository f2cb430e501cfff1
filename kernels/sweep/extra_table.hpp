// A proposal for the logarithm of a likelihood's one extra, as a table of its marginal posterior.
// In a small data set that is far from normal, and it sets how wide the coefficients' posterior is.
#pragma once

#include "math/elementary.hpp"
#include "math/special.hpp"
#include "sweep/batch.hpp"

namespace cuelbo::kernels {

/// The log density, and the log of the coefficients' stretch, are linear between the knots.
class ExtraTable {
 public:
  template <class V>
  struct Draw {
    V place;
    V log_density;
    V log_stretch;
  };

  /// It takes kExtraTableDoubles of memory.
  CUELBO_INLINE explicit ExtraTable(double* memory)
      : places_(memory),
        log_densities_(places_ + kExtraKnots),
        log_stretches_(log_densities_ + kExtraKnots),
        shares_(log_stretches_ + kExtraKnots) {}

  /// In sds of a normal. The knots spread out, to reach far past its tails.
  template <class V>
  [[nodiscard]] static CUELBO_INLINE V score_of(Index knot) {
    V steps{};
    for (int lane = 0; lane < kLanes<V>; ++lane)
      set_lane(steps, lane, static_cast<double>(knot + lane) - (kExtraKnots - 1) / 2.0);
    const V growth = exp(kStep * steps);
    return kWidth / 2 * (growth - 1 / growth);
  }
  /// A knot's weight in the trapezoid rule for a mean under that normal.
  template <class V>
  [[nodiscard]] static CUELBO_INLINE V weight_at(V score) {
    return kStep * sqrt(score * score + kWidth * kWidth) *
           exp(-0.5 * score * score - kHalfLogTwoPi);
  }
  /// The other knots lie past 7 sds.
  [[nodiscard]] static CUELBO_INLINE bool has_weight(Index knot) {
    return knot >= kExtraKnots / 4 && knot < 3 * kExtraKnots / 4;
  }

  template <class V>
  CUELBO_INLINE void set(Index knot, const Draw<V>& own) const {
    store(places_ + knot, own.place);
    store(log_densities_ + knot, own.log_density);
    store(log_stretches_ + knot, own.log_stretch);
  }

  /// For one member to call, once all the knots are set.
  CUELBO_INLINE void normalise() const {
    constexpr double kFloor = 40;
    double peak = -kInfinity;
    for (Index i = 0; i < kExtraKnots; ++i) {
      if (log_densities_[i] > peak) peak = log_densities_[i];
    }
    for (Index i = 0; i < kExtraKnots; ++i) {
      const bool counts = log_densities_[i] > peak - kFloor;
      log_densities_[i] = counts ? log_densities_[i] - peak : -kFloor;
      if (!counts) log_stretches_[i] = 0;
    }
    shares_[0] = 0;
    for (Index i = 1; i < kExtraKnots; ++i) {
      const double rise = away_from_zero(log_densities_[i] - log_densities_[i - 1]);
      shares_[i] = shares_[i - 1] + (places_[i] - places_[i - 1]) * exp(log_densities_[i - 1]) *
                                        exponential(rise).minus_one / rise;
    }
    const double total = shares_[kExtraKnots - 1];
    const double log_total = log(total);
    for (Index i = 0; i < kExtraKnots; ++i) {
      shares_[i] /= total;
      log_densities_[i] -= log_total;
    }
  }

  /// Whether the mass that lies past the ends is negligible.
  [[nodiscard]] CUELBO_INLINE bool covers() const {
    constexpr double kNegligible = 1e-6;
    return shares_[1] < kNegligible && shares_[kExtraKnots - 2] > 1 - kNegligible;
  }

  /// At a share that is strictly between 0 and 1.
  template <class V>
  [[nodiscard]] CUELBO_INLINE Draw<V> quantile(V share) const {
    V within{};
    Draw<V> low{};
    Draw<V> high{};
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      Index i = 0;
      for (Index step = kExtraKnots / 2; step > 0; step /= 2)
        i += shares_[i + step] < lane_of(share, lane) ? step : 0;
      set_lane(within, lane, (lane_of(share, lane) - shares_[i]) / (shares_[i + 1] - shares_[i]));
      read(i, lane, low);
      read(i + 1, lane, high);
    }
    const V rise = away_from_zero(high.log_density - low.log_density);
    const V part = log1p(within * exponential(rise).minus_one) / rise;
    return {low.place + part * (high.place - low.place), low.log_density + part * rise,
            low.log_stretch + part * (high.log_stretch - low.log_stretch)};
  }

 private:
  static constexpr double kStep = 0.1;
  static constexpr double kWidth = 3;

  template <class V>
  static CUELBO_INLINE V away_from_zero(V rise) {
    return abs(rise) < 1e-12 ? splat<V>(1e-12) : rise;
  }

  template <class V>
  CUELBO_INLINE void read(Index knot, int lane, Draw<V>& to) const {
    set_lane(to.place, lane, places_[knot]);
    set_lane(to.log_density, lane, log_densities_[knot]);
    set_lane(to.log_stretch, lane, log_stretches_[knot]);
  }

  double* places_;
  double* log_densities_;
  double* log_stretches_;
  double* shares_;  ///< Of the mass that lies before each knot.
};

}  // namespace cuelbo::kernels
