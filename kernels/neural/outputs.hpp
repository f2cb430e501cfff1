// The distributions that a network's outputs can describe, by the regressions' own formulas.
#pragma once

#include "likelihoods/list.hpp"

namespace cuelbo::kernels {

/// A row's log density but for its constant, where `d` is the output less its anchor.
template <class K, class V>
CUELBO_INLINE Term<V, kExtraCount<K>> output_term(V d, Row<V> row, const V* prepared,
                                                  const V* logs) {
  // A mean e^30 times too high for a count, or too low for a size, is hopeless already, and f32
  // must hold its term.
  if constexpr (K::kLink == Link::log)
    d = K::kSupport.whole ? at_most(d, splat<V>(30)) : at_least(d, splat<V>(-30));
  auto term = whole_term<K>(d, row, prepared);
  if constexpr (kExtraCount<K> > 0) {
    const auto rest = row_normaliser<K>(logs, row.first);
    term.value += rest.value;
    for (int k = 0; k < kExtraCount<K>; ++k) term.extra_slopes[k] += rest.slopes[k];
  }
  return term;
}

}  // namespace cuelbo::kernels
