// The number types that formulas are generic over: a scalar (one GPU thread, or the host) or a pack
// of SIMD lanes. Packs are GCC and Clang vector extensions, so operators and `?:` work on both.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__) && !defined(__CUDACC__)
#include <immintrin.h>
#define CUELBO_X86_PACKS
#endif

// Always inlined, so that the linker never picks a copy built for another instruction set.
#ifdef __CUDACC__
#define CUELBO_INLINE __host__ __device__ __forceinline__
#else
#define CUELBO_INLINE __attribute__((always_inline)) inline
#endif

// For loops over arrays that must stay in registers.
#ifdef __CUDA_ARCH__
#define CUELBO_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define CUELBO_UNROLL
#else
#define CUELBO_UNROLL _Pragma("GCC unroll 64")
#endif

namespace cuelbo::kernels {

using Index = std::int64_t;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kHalfLogTwoPi = 0.918938533204672741780;

CUELBO_INLINE constexpr Index ceil_div(Index count, Index step) {
  return (count + step - 1) / step;
}
CUELBO_INLINE constexpr Index round_up(Index count, Index step) {
  return ceil_div(count, step) * step;
}

template <class V>
inline constexpr bool kIsPack = !std::is_arithmetic_v<V>;

template <class T, int Lanes>
struct PackType {
#ifndef __CUDACC__
  // GCC ignores a dependent vector_size on an alias declaration.
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
#endif
};
template <class T>
struct PackType<T, 1> {
  using Type = T;
};
template <class T, int Lanes>
using Pack = typename PackType<T, Lanes>::Type;

template <class V>
CUELBO_INLINE auto lane_of(V v, [[maybe_unused]] int lane) {
  if constexpr (kIsPack<V>) {
    return v[lane];
  } else {
    return v;
  }
}

template <class V>
using ScalarOf = decltype(lane_of(V{}, 0));
template <class V>
inline constexpr int kLanes =
    sizeof(V) / sizeof(ScalarOf<V>);  // NOLINT(bugprone-sizeof-expression)
template <class V>
inline constexpr bool kIsSingle = std::is_same_v<ScalarOf<V>, float>;
/// As many lanes as V has, of type T.
template <class T, class V>
using Like = Pack<T, kLanes<V>>;

/// A mask for AVX-512. GCC 12 warns of uninitialised values in the intrinsics that take none.
inline constexpr signed char kAllLanes = -1;

/// Whether V is one whole register of AVX-512, or of AVX, in code that may use those.
#if defined(CUELBO_X86_PACKS) && defined(__AVX512DQ__)
template <class V, class T>
inline constexpr bool kIs512 = std::is_same_v<V, Pack<T, 64 / sizeof(T)>>;
#else
template <class V, class T>
inline constexpr bool kIs512 = false;
#endif
#if defined(CUELBO_X86_PACKS) && defined(__AVX__)
template <class V, class T>
inline constexpr bool kIs256 = std::is_same_v<V, Pack<T, 32 / sizeof(T)>>;
#else
template <class V, class T>
inline constexpr bool kIs256 = false;
#endif

template <class V>
CUELBO_INLINE void set_lane(V& v, [[maybe_unused]] int lane, ScalarOf<V> value) {
  if constexpr (kIsPack<V>) {
    v[lane] = value;
  } else {
    v = value;
  }
}

/// `value` in every lane, unless it has lanes of its own.
template <class V, class T>
CUELBO_INLINE V splat(T value) {
  if constexpr (std::is_same_v<T, V>) {
    return value;
  } else {
    return static_cast<ScalarOf<V>>(value) - V{};
  }
}

template <class T, class V>
CUELBO_INLINE Like<T, V> convert(V v) {
#ifdef CUELBO_X86_PACKS
  // GCC would widen each half by itself.
  if constexpr (kIsSingle<V> && kIs512<Like<T, V>, double>)
    return _mm512_maskz_cvtps_pd(kAllLanes, v);
  if constexpr (kIsSingle<V> && kIs256<Like<T, V>, double>) return _mm256_cvtps_pd(v);
#endif
#ifndef __CUDACC__
  if constexpr (kIsPack<V>) {
    return __builtin_convertvector(v, Like<T, V>);
  } else
#endif
  {
    return static_cast<T>(v);
  }
}

template <class V>
CUELBO_INLINE V load(const ScalarOf<V>* from) {
  if constexpr (kIsPack<V>) {
    V v;
    std::memcpy(&v, from, sizeof v);
    return v;
  } else {
    return *from;
  }
}

/// Asks a core to fetch the memory at `base + offset`, which need not exist.
template <class T>
CUELBO_INLINE void prefetch([[maybe_unused]] const T* base, [[maybe_unused]] Index offset) {
#ifndef __CUDACC__
  const auto address =
      reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset) * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
#endif
}

template <class V>
CUELBO_INLINE void store(ScalarOf<V>* to, V v) {
  if constexpr (kIsPack<V>) {
    std::memcpy(to, &v, sizeof v);
  } else {
    *to = v;
  }
}

template <int First, class V, int... Lane>
CUELBO_INLINE auto lanes_from(V v, std::integer_sequence<int, Lane...> /*lanes*/) {
  return Pack<double, sizeof...(Lane)>{static_cast<double>(v[First + Lane])...};
}

/// Adds `v` to sums that are kept in double.
template <class V>
CUELBO_INLINE void add_to(double* sums, V v) {
  if constexpr (kIsPack<V> && kIsSingle<V>) {
    // By halves, because GCC passes a pack wider than a register through the stack.
    constexpr int kHalf = kLanes<V> / 2;
    add_to(sums, lanes_from<0>(v, std::make_integer_sequence<int, kHalf>()));
    add_to(sums + kHalf, lanes_from<kHalf>(v, std::make_integer_sequence<int, kHalf>()));
  } else {
    store(sums, load<Like<double, V>>(sums) + convert<double>(v));
  }
}

template <class V>
CUELBO_INLINE bool any_above(V v, double limit) {
#ifdef CUELBO_X86_PACKS
  const V bound = splat<V>(limit);
  if constexpr (kIs512<V, float>) return _mm512_cmp_ps_mask(v, bound, _CMP_GT_OQ) != 0;
  if constexpr (kIs512<V, double>) return _mm512_cmp_pd_mask(v, bound, _CMP_GT_OQ) != 0;
  if constexpr (kIs256<V, float> || kIs256<V, double>) {
    return _mm256_movemask_ps(__m256(v > bound)) != 0;
  }
#endif
  bool found = false;
  for (int lane = 0; lane < kLanes<V>; ++lane) found |= lane_of(v, lane) > ScalarOf<V>(limit);
  return found;
}

/// Both keep a NaN in `v`, so that clamping never hides one.
template <class V>
CUELBO_INLINE V at_most(V v, V limit) {
#ifdef CUELBO_X86_PACKS
  // With a constant limit, GCC would compare and blend.
  if constexpr (kIs512<V, float>) return _mm512_maskz_min_ps(kAllLanes, limit, v);
  if constexpr (kIs512<V, double>) return _mm512_maskz_min_pd(kAllLanes, limit, v);
  if constexpr (kIs256<V, float>) return _mm256_min_ps(limit, v);
  if constexpr (kIs256<V, double>) return _mm256_min_pd(limit, v);
#endif
  return limit < v ? limit : v;
}
template <class V>
CUELBO_INLINE V at_least(V v, V limit) {
#ifdef CUELBO_X86_PACKS
  if constexpr (kIs512<V, float>) return _mm512_maskz_max_ps(kAllLanes, limit, v);
  if constexpr (kIs512<V, double>) return _mm512_maskz_max_pd(kAllLanes, limit, v);
  if constexpr (kIs256<V, float>) return _mm256_max_ps(limit, v);
  if constexpr (kIs256<V, double>) return _mm256_max_pd(limit, v);
#endif
  return limit > v ? limit : v;
}
template <class V>
CUELBO_INLINE V clamp(V v, double low, double high) {
  return at_most(at_least(v, splat<V>(low)), splat<V>(high));
}

/// c0 + c1 t + c2 t^2 + ... A core would wait on one long chain of packs, so those go as two
/// polynomials in t^2, or four in t^4. A GPU has other warps to run meanwhile.
template <class V, class... Coefficients>
CUELBO_INLINE V horner(V t, Coefficients... coefficients) {
  constexpr int kCount = sizeof...(coefficients);
  constexpr int kChains = !kIsPack<V> || kCount <= 8 ? 1 : kCount <= 12 ? 2 : 4;
  const double c[] = {static_cast<double>(coefficients)...};
  const V step = kChains == 1 ? t : kChains == 2 ? t * t : (t * t) * (t * t);
  V chain[kChains] = {};
  CUELBO_UNROLL
  for (int i = kCount - 1; i >= 0; --i) {
    V& own = chain[i % kChains];
    own = i + kChains >= kCount ? splat<V>(c[i]) : own * step + splat<V>(c[i]);
  }
  if constexpr (kChains == 1) {
    return chain[0];
  } else if constexpr (kChains == 2) {
    return chain[1] * t + chain[0];
  } else {
    return (chain[3] * t + chain[2]) * (t * t) + (chain[1] * t + chain[0]);
  }
}

}  // namespace cuelbo::kernels
