#pragma once

#include "math/elementary.hpp"

namespace cuelbo::kernels {

/// What becomes of the probabilities p and q = 1 - p when their log odds move by d. The binomial
/// and the negative binomial are both sums of the two logarithms here, neither of which cancels.
template <class V>
struct Tilt {
  V p;
  V q;
  V p_change;
  V log_p_ratio;  ///< log(new p / old p)
  V log_q_ratio;
};

template <class V>
CUELBO_INLINE Tilt<V> tilt(V p, V q, V d) {
  // Past this distance the falling side's logarithm is linear in d, and exp would overflow.
  const V distance = at_most(abs(d), splat<V>(kIsSingle<V> ? 80 : 700));
  const Exponential<V> shrink = exponential(-distance);
  const auto up = d > 0;
  const V rising = up ? p : q;
  const V falling = up ? q : p;
  const V total = rising + falling * shrink.value;
  const V inverse_total = 1 / total;
  const V grow = 1 / shrink.value;

  const V log_rise = -log(total, falling * shrink.minus_one);
  const V log_fall = -log(total * grow, -rising * shrink.minus_one * grow) - (abs(d) - distance);
  const V risen = rising * inverse_total;
  const V fallen = falling * shrink.value * inverse_total;
  const V moved = -risen * falling * shrink.minus_one;
  return {up ? risen : fallen, up ? fallen : risen, up ? moved : -moved, up ? log_rise : log_fall,
          up ? log_fall : log_rise};
}

}  // namespace cuelbo::kernels
