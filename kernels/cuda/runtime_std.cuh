// NVRTC has no standard library. This stands in for each header of it that the formulas include.
#pragma once

#ifdef __CUDACC_RTC__
namespace std {

using size_t = decltype(sizeof 0);
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint32_t = unsigned;
using uint64_t = unsigned long;

using ::atan, ::cos, ::erfc, ::exp, ::expm1, ::fabs, ::log, ::log1p, ::memcpy, ::sin, ::sqrt;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

/// A GPU has no packs.
template <class T>
inline constexpr bool is_arithmetic_v = true;

template <bool First, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool First, class A, class B>
using conditional_t = typename conditional<First, A, B>::type;

// Named only by code for packs.
template <class T, T... Values>
struct integer_sequence;
template <class T, T Count>
struct make_integer_sequence;

template <class T>
struct numeric_limits {
  static constexpr T infinity() { return __builtin_bit_cast(T, 0x7ff0000000000000); }
  static constexpr T quiet_NaN() { return __builtin_bit_cast(T, 0x7ff8000000000000); }
};

}  // namespace std
#endif
