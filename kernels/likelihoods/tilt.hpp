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

/// It follows the smaller of the two. The other's ratio is then one small logarithm, and the two
/// logarithms differ by the move.
template <class V>
CUELBO_INLINE Tilt<V> tilt(V p, V q, V d) {
  const auto p_is_minor = p < q;
  const V minor = p_is_minor ? p : q;
  const V major = p_is_minor ? q : p;
  const V whole_move = p_is_minor ? d : -d;
  // Past this move the major side's logarithm is linear in it, and exp would overflow.
  const V limit = splat<V>(kIsSingle<V> ? 80 : 700);
  const V move = at_most(whole_move, limit);
  const Exponential<V> growth = exponential(move);
  const V total = major + minor * growth.value;
  const V inverse_total = 1 / total;
  const V log_total = log(total, minor * growth.minus_one);

  const V log_minor = move - log_total;
  const V log_major = at_most(limit - whole_move, V{}) - log_total;
  const V new_minor = minor * growth.value * inverse_total;
  const V new_major = major * inverse_total;
  const V moved = minor * growth.minus_one * new_major;
  return {p_is_minor ? new_minor : new_major, p_is_minor ? new_major : new_minor,
          p_is_minor ? moved : -moved, p_is_minor ? log_minor : log_major,
          p_is_minor ? log_major : log_minor};
}

}  // namespace cuelbo::kernels
