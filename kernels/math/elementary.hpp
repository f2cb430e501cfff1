// exp, log and their relatives. Scalars use libm or CUDA's library; packs use short polynomials.
#pragma once

#include "math/number.hpp"
#include "math/polynomials.hpp"

namespace cuelbo::kernels {

/// exp(x) and exp(x) - 1, each to full relative accuracy.
template <class V>
struct Exponential {
  V value;
  V minus_one;
};

namespace packed {

inline constexpr double kLog2OfE = 1.44269504088896340736;

template <class V>
struct Format {
  using Word = std::conditional_t<kIsSingle<V>, std::uint32_t, std::uint64_t>;
  using Bits = Like<Word, V>;
  static constexpr int kFractionBits = kIsSingle<V> ? 23 : 52;
  static constexpr Word kBias = kIsSingle<V> ? 127 : 1023;
  /// Numbers from here up are integers, held in the low bits of the fraction.
  static constexpr double kFirstInteger = static_cast<double>(Word{1} << kFractionBits);
  /// log 2 in two parts; the first times any exponent is exact.
  static constexpr double kLogTwoHigh = kIsSingle<V> ? 0.693359375 : 0.69314718036912381649;
  static constexpr double kLogTwoLow = kIsSingle<V> ? -2.12194440e-4 : 1.90821492927058770e-10;

  static CUELBO_INLINE Bits bits(V v) { return __builtin_bit_cast(Bits, v); }
  static CUELBO_INLINE V number(Bits b) { return __builtin_bit_cast(V, b); }
};

/// Needs x <= 89 in f32 and x <= 710 in f64. Results too small to be normal numbers are 0.
template <class V>
CUELBO_INLINE Exponential<V> exponential(V x) {
  using F = Format<V>;
  x = at_least(x, splat<V>(kIsSingle<V> ? -88 : -709));
  const V rounder = splat<V>(1.5 * F::kFirstInteger + F::kBias);
  const V rounded = x * splat<V>(kLog2OfE) + rounder;
  const V twos = rounded - rounder;
  const V rest = x - twos * splat<V>(F::kLogTwoHigh) - twos * splat<V>(F::kLogTwoLow);
  const V growth = exp_remainder(rest) * (rest * rest) + rest;
  const V value = F::number(F::bits(rounded) << F::kFractionBits) * (growth + 1);
  return {value, twos == 0 ? growth : value - 1};
}

/// exp(-x) in the fewest steps, by the GPU's method: a power of two, with log2(e) rounded.
template <class V>
CUELBO_INLINE V decay(V x) {
  using F = Format<V>;
#ifdef CUELBO_X86_PACKS
  // AVX-512 splits off a fraction, and scales by a power of two, in one step each.
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  [[maybe_unused]] const V twos = x * splat<V>(-kLog2OfE);
  if constexpr (kIs512<V, float>) {
    const V rest = _mm512_maskz_reduce_ps(kAllLanes, twos, kNearest);
    return _mm512_maskz_scalef_ps(kAllLanes, exp2_slope(rest) * rest + 1,
                                  _mm512_maskz_roundscale_ps(kAllLanes, twos, kNearest));
  }
  if constexpr (kIs512<V, double>) {
    const V rest = _mm512_maskz_reduce_pd(kAllLanes, twos, kNearest);
    return _mm512_maskz_scalef_pd(kAllLanes, exp2_slope(rest) * rest + 1,
                                  _mm512_maskz_roundscale_pd(kAllLanes, twos, kNearest));
  }
#endif
  x = at_most(x, splat<V>(kIsSingle<V> ? 88 : 709));
  const V rounder = splat<V>(1.5 * F::kFirstInteger + F::kBias);
  const V rounded = x * splat<V>(-kLog2OfE) + rounder;
  const V rest = x * splat<V>(-kLog2OfE) + (rounder - rounded);
  const V power = F::number(F::bits(rounded) << F::kFractionBits);
  return exp2_slope(rest) * (rest * power) + power;
}

/// For a positive normal number. If it is near 1, `excess` is used in place of x - 1, when given.
template <class V>
CUELBO_INLINE V logarithm_of_normal(V x, const V* excess = nullptr) {
  using F = Format<V>;
  const auto root_half = F::bits(splat<V>(0.70710678118654752440));
  const auto shifted = F::bits(x) + (F::bits(splat<V>(1)) - root_half);
  const V twos = F::number((shifted >> F::kFractionBits) | F::bits(splat<V>(F::kFirstInteger))) -
                 splat<V>(F::kFirstInteger + F::kBias);
  const auto fraction_mask = (typename F::Word{1} << F::kFractionBits) - 1;
  V rest = F::number((shifted & fraction_mask) + root_half) - 1;
  if (excess != nullptr) rest = twos == 0 ? *excess : rest;
  const V s = rest / (rest + 2);
  return twos * splat<V>(0.69314718055994530942) + s * (log_remainder(s * s) * (s * s) + 2);
}

template <class V>
CUELBO_INLINE V logarithm(V x, const V* excess = nullptr) {
  const V value = logarithm_of_normal(x, excess);
  return x < splat<V>(kInfinity) ? (x > 0 ? value : splat<V>(-kInfinity)) : x;
}

}  // namespace packed

template <class V>
CUELBO_INLINE V abs(V x) {
  if constexpr (kIsPack<V>) {
    using F = packed::Format<V>;
    return F::number(F::bits(x) & ~F::bits(splat<V>(-0.0)));
  } else {
    return std::fabs(x);
  }
}

template <class V>
CUELBO_INLINE V sqrt(V x) {
#ifdef CUELBO_X86_PACKS
  if constexpr (kIs512<V, float>) return _mm512_maskz_sqrt_ps(kAllLanes, x);
  if constexpr (kIs512<V, double>) return _mm512_maskz_sqrt_pd(kAllLanes, x);
  if constexpr (kIs256<V, float>) return _mm256_sqrt_ps(x);
  if constexpr (kIs256<V, double>) return _mm256_sqrt_pd(x);
#endif

  for (int lane = 0; lane < kLanes<V>; ++lane) set_lane(x, lane, std::sqrt(lane_of(x, lane)));
  return x;
}

/// a / b within 2 ulp, for |b| from 2^-126 to 2^126.
template <class V>
CUELBO_INLINE V divide(V a, V b) {
#ifdef __CUDA_ARCH__
  // Here and in decay, the intrinsic would spend three more instructions on subnormal numbers.
  if constexpr (kIsSingle<V>) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
    return a * b;
  }
#endif
  return a / b;
}

template <class V>
CUELBO_INLINE Exponential<V> exponential(V x) {
  if constexpr (kIsPack<V>) {
    return packed::exponential(at_most(x, splat<V>(kIsSingle<V> ? 89 : 710)));
  } else {
    return {std::exp(x), std::expm1(x)};
  }
}

template <class V>
CUELBO_INLINE V exp(V x) {
  if constexpr (kIsPack<V>) {
    return exponential(x).value;
  } else {
    return std::exp(x);
  }
}

/// exp(-x) for x >= 0, within 3 + 1.2 x ulp. On a GPU in f32 it is one special-function
/// instruction.
template <class V>
CUELBO_INLINE V decay(V x) {
#ifdef __CUDA_ARCH__
  if constexpr (kIsSingle<V>) {
    x *= V(-packed::kLog2OfE);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
#endif
  if constexpr (kIsPack<V>) {
    return packed::decay(x);
  } else {
    return std::exp(-x);
  }
}

/// log(x) for x >= 0, given also excess = x - 1, which keeps the digits that x loses near 1.
template <class V>
CUELBO_INLINE V log(V x, V excess) {
  if constexpr (kIsPack<V>) {
    return packed::logarithm(x, &excess);
  } else {
    return x < V(0.5) ? std::log(x) : std::log1p(excess);
  }
}

template <class V>
CUELBO_INLINE V log(V x) {
  if constexpr (kIsPack<V>) {
    return packed::logarithm(x);
  } else {
    return std::log(x);
  }
}

/// For x that is known to be positive, finite and not subnormal.
template <class V>
CUELBO_INLINE V log_of_normal(V x) {
  if constexpr (kIsPack<V>) {
    return packed::logarithm_of_normal(x);
  } else {
    return std::log(x);
  }
}

template <class V>
CUELBO_INLINE V log1p(V x) {
  if constexpr (kIsPack<V>) {
    return packed::logarithm(x + 1, &x);
  } else {
    return std::log1p(x);
  }
}

}  // namespace cuelbo::kernels
