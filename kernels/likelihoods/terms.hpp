// Calls a likelihood's kernel K, whatever its extras and the form of its term.
#pragma once

#include "likelihoods/likelihood.hpp"

namespace cuelbo::kernels {

template <class K, class V>
using Extras = Array<V, kExtraCount<K>>;

/// What a term takes for the kth extra.
template <class K, class V>
CUELBO_INLINE V prepare(int k, V extra) {
  return kHasScale<K> && k == 0 ? 1 / extra : moderate(extra);
}

/// With no divisor left over.
template <class K, class V, class R>
CUELBO_INLINE Term<V, kExtraCount<K>> whole_term(V d, Row<R> row, const V* prepared) {
  const auto term = K::term(d, row, prepared);
  if constexpr (kHasDivisor<K>) {
    return {term.value - log_of_normal(term.divisor), term.slope};
  } else {
    return term;
  }
}

/// All the terms in the extras that involve no predictor. Unless a scale is the only extra, V must
/// be double.
template <class K, class V>
CUELBO_INLINE Normaliser<V, kExtraCount<K>> normaliser(const V* logs, const Counts& data) {
  Normaliser<V, kExtraCount<K>> sum;
  if constexpr (NormalisedOver<K, Counts>) {
    sum = K::normaliser(logs, data);
  } else if constexpr (kHasNormaliser<K>) {
    sum = K::normaliser(logs, data.rows);
  }
  if constexpr (kHasScale<K>) {
    sum.value -= splat<V>(data.rows) * logs[0];
    sum.slopes[0] -= splat<V>(data.rows);
  }
  return sum;
}

/// The same for one row in each lane, in either precision.
template <class K, class V>
CUELBO_INLINE Normaliser<V, kExtraCount<K>> row_normaliser(const V* logs, V first) {
  if constexpr (!kHasNormaliser<K>) {
    return normaliser<K>(logs, {.rows = 1});
  } else {
    Normaliser<V, kExtraCount<K>> all;
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const double value = lane_of(first, lane);
      const double once = 1;
      Extras<K, double> own_logs;
      for (int k = 0; k < kExtraCount<K>; ++k) own_logs[k] = lane_of(logs[k], lane);
      const auto own = normaliser<K>(own_logs.items, {1, 1, &value, &once});
      set_lane(all.value, lane, static_cast<ScalarOf<V>>(own.value));
      for (int k = 0; k < kExtraCount<K>; ++k)
        set_lane(all.slopes[k], lane, static_cast<ScalarOf<V>>(own.slopes[k]));
    }
    return all;
  }
}

/// The longest run: its divisors multiply to at most 2^96, which f32 holds.
inline constexpr int kMaxRunRows = 96;

/// The sum of a short run of rows' terms in working precision, to be folded into a double.
template <class K, class V>
class Run {
 public:
  /// Adds a row, and returns its slope.
  CUELBO_INLINE V add(V d, Row<ScalarOf<V>> row, const Extras<K, V>& prepared) {
    const auto term = K::term(d, row, prepared.items);
    value_ += term.value;
    if constexpr (kHasDivisor<K>) {
      divisor_ *= term.divisor;
    } else {
      CUELBO_UNROLL
      for (int k = 0; k < kExtraCount<K>; ++k) extra_slopes_[k] += term.extra_slopes[k];
    }
    return term.slope;
  }

  [[nodiscard]] CUELBO_INLINE V value() const {
    return kHasDivisor<K> ? value_ - log(divisor_) : value_;
  }
  [[nodiscard]] CUELBO_INLINE V extra_slope(int k) const { return extra_slopes_[k]; }

 private:
  V value_{};
  Extras<K, V> extra_slopes_{};
  V divisor_ = splat<V>(1);
};

}  // namespace cuelbo::kernels
