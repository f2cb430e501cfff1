// The normal distribution's tail and quantile, and the gamma function.
#pragma once

#include "math/elementary.hpp"

namespace cuelbo::kernels {

/// Phi(-x) exp(x^2 / 2) for x >= 0, which stays representable however far out x is.
template <class V>
CUELBO_INLINE V normal_tail_factor(V x) {
  return divide(scaled_normal_tail(divide(x - 5, x + 5)), x + 1);
}

/// The standard normal quantiles of (bits + 1/2) / 2^32: always finite, at most 6.34 in size, and
/// exactly negated when the bits are inverted. They go several at a time, with no branch between
/// them, so that their long chains overlap.
template <class V, int Count>
CUELBO_INLINE void normals_from_bits(const Like<std::uint32_t, V> (&bits)[Count],
                                     V (&normals)[Count]) {
  constexpr int kCentralDepth = 5;  // all but one draw in 300
  V centre[Count];
  V depth[Count];
  V deepest{};
  CUELBO_UNROLL
  for (int i = 0; i < Count; ++i) {
    const auto upper = convert<std::int32_t>(bits[i]) >> 31;  // all ones above the median
    const auto rank = convert<std::int32_t>(bits[i]) ^ upper;
    // Each is taken from the integer, so the tails and the centre both keep their digits.
    const V tails = convert<ScalarOf<V>>(rank) * splat<V>(0x1p-31) + splat<V>(0x1p-32);
    const V inside =
        convert<ScalarOf<V>>(0x7fffffff - rank) * splat<V>(0x1p-31) + splat<V>(0x1p-32);
    centre[i] = inside * convert<ScalarOf<V>>(~upper | 1);
    depth[i] = -log_of_normal(tails * (inside + 1));
    deepest = at_least(depth[i], deepest);
    normals[i] = centre[i] * central_quantile_ratio(depth[i] - splat<V>(2.5));
  }
  if (!any_above(deepest, kCentralDepth)) return;
  CUELBO_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (!any_above(depth[i], kCentralDepth)) continue;
    const V outer = centre[i] * outer_quantile_ratio(sqrt(depth[i]) - splat<V>(3.5));
    normals[i] = depth[i] > kCentralDepth ? outer : normals[i];
  }
}

template <class V>
CUELBO_INLINE V normal_from_bits(Like<std::uint32_t, V> bits) {
  V normal[1];
  normals_from_bits<V, 1>({bits}, normal);
  return normal[0];
}

/// A function of a positive x, and its derivative in log x.
template <class V>
struct LogSloped {
  V value;
  V slope;
};

/// From here up, stirling_series is exact in double.
inline constexpr int kStirlingThreshold = 10;

template <class V>
CUELBO_INLINE LogSloped<V> stirling_series(V x) {
  const V inverse = 1 / x;
  const V t = inverse * inverse;
  return {inverse * horner(t, 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360,
                           1. / 156),
          inverse * horner(t, -1. / 12, 1. / 120, -1. / 252, 1. / 240, -1. / 132, 691. / 32760,
                           -1. / 12)};
}

/// log Gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2). Densities written with it have no large
/// terms that cancel, whatever the count or shape. In f32 it is right to about 3e-6.
template <class V>
CUELBO_INLINE LogSloped<V> stirling_remainder(V x) {
  const V small = at_most(x, splat<V>(kStirlingThreshold));
  const V raised = small + kStirlingThreshold;
  V rising = splat<V>(1);  // (x + 1) ... (x + 9)
  V rising_slope{};
  for (int step = 1; step < kStirlingThreshold; ++step) {
    rising_slope = rising_slope * (small + splat<V>(step)) + rising;
    rising *= small + splat<V>(step);
  }
  const V half = splat<V>(0.5);
  const V log_raised = log(raised);
  const V log_ratio = log_raised - log(small);
  const V value = (small + half) * log_ratio + (kStirlingThreshold - 1) * log_raised -
                  kStirlingThreshold - log(rising);
  const V slope = small * (log_ratio - half / raised - rising_slope / rising) - half;

  const auto is_small = x < kStirlingThreshold;
  const LogSloped<V> series = stirling_series(is_small ? raised : x);
  return {is_small ? series.value + value : series.value,
          is_small ? series.slope * small / raised + slope : series.slope};
}

/// Double only, as is digamma.
template <class V>
CUELBO_INLINE V log_gamma(V x) {
  return (x - 0.5) * log(x) - x + kHalfLogTwoPi + stirling_remainder(x).value;
}

/// For x from 1e-25 to 1e25, with one logarithm.
template <class V>
CUELBO_INLINE V digamma(V x) {
  V rising = x;  // x (x + 1) ... (x + 9)
  V rising_slope = splat<V>(1);
  CUELBO_UNROLL
  for (int step = 1; step < kStirlingThreshold; ++step) {
    rising_slope = rising_slope * (x + splat<V>(step)) + rising;
    rising *= x + splat<V>(step);
  }
  const V raised = x + kStirlingThreshold;
  return log_of_normal(raised) + (stirling_series(raised).slope - 0.5) * (1 / raised) -
         rising_slope / rising;
}

/// log(n!) - (n log n - n), which is minus the Poisson log mass of n at mean n.
CUELBO_INLINE double log_factorial_excess(double n) {
  return n == 0 ? 0 : 0.5 * log(n) + kHalfLogTwoPi + stirling_remainder(n).value;
}

}  // namespace cuelbo::kernels
