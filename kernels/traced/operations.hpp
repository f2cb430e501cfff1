// The operations on elements that traced models are made of.
#pragma once

#include "likelihoods/list.hpp"
#include "likelihoods/probit.hpp"

namespace cuelbo::kernels {

enum class Op : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  times,  ///< As multiply and divide, but 0 if the first is 0, whatever the second.
  over,
  less,
  where,
  negate,
  // From here on they take one argument, and give their slope too.
  square,
  sqrt,
  abs,
  exp,
  expm1,
  log,
  log1p,
  softplus,
  sigmoid,
  tanh,
  sin,
  cos,
  atan,
  normal_log_cdf,
  stirling_remainder,
  // These two belong to a likelihood's kernel.
  term,  ///< Of d, the extras and a Row's two numbers. It gives a slope in each but those two.
  normaliser,  ///< Of the extras' logs and a Row's first number. It gives a slope in each log.
};

/// How many operations need no kernel.
inline constexpr int kOpCount = static_cast<int>(Op::term);
inline constexpr int kMostSlopes = 1 + kMostExtras;
inline constexpr int kMostArguments = kMostSlopes + 2;

template <class V>
struct Sloped {
  V value;
  V slope{};
};

namespace operations {

template <class V, class F>
CUELBO_INLINE V by_lane(V x, const F& f) {
  for (int lane = 0; lane < kLanes<V>; ++lane) set_lane(x, lane, f(lane_of(x, lane)));
  return x;
}

/// Unlike the kernels' own logarithm, it takes anything.
template <class V>
CUELBO_INLINE V checked_log(V x) {
  if constexpr (kIsPack<V>) {
    const auto subnormal = x < splat<V>(kIsSingle<V> ? 0x1p-126 : 0x1p-1022);
    const V value = log(subnormal ? x * splat<V>(0x1p64) : x) -
                    (subnormal ? splat<V>(64 * 0.69314718055994530942) : V{});
    return x < 0 ? splat<V>(kNotANumber) : value;
  } else {
    return log(x);
  }
}

template <class V>
CUELBO_INLINE Sloped<V> stirling(V x) {
  if constexpr (!kIsSingle<V>) {
    const LogSloped<V> r = stirling_remainder(x);
    return {x > 0 ? r.value : splat<V>(kNotANumber), r.slope / x};
  } else if constexpr (kIsPack<V>) {
    constexpr int kHalf = kLanes<V> / 2;
    const auto low = stirling(lanes_from<0>(x, std::make_integer_sequence<int, kHalf>()));
    const auto high = stirling(lanes_from<kHalf>(x, std::make_integer_sequence<int, kHalf>()));
    Sloped<V> both{};
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const auto& half = lane < kHalf ? low : high;
      both.value[lane] = static_cast<float>(half.value[lane % kHalf]);
      both.slope[lane] = static_cast<float>(half.slope[lane % kHalf]);
    }
    return both;
  } else {
    const Sloped<double> r = stirling(static_cast<double>(x));
    return {static_cast<float>(r.value), static_cast<float>(r.slope)};
  }
}

template <Op op, class V>
CUELBO_INLINE V combine(V a, V b, V c) {
  const V nan = splat<V>(kNotANumber);
  if constexpr (op == Op::add) return a + b;
  if constexpr (op == Op::subtract) return a - b;
  if constexpr (op == Op::multiply) return a * b;
  if constexpr (op == Op::divide) return a / b;
  if constexpr (op == Op::times) return a == 0 ? V{} : a * b;
  if constexpr (op == Op::over) return a == 0 ? V{} : a / b;
  // A NaN passes through both, so that a branch never hides one.
  if constexpr (op == Op::less) return a < b ? splat<V>(1) : (a >= b ? V{} : nan);
  if constexpr (op == Op::where) return a == 0 ? c : (abs(a) > 0 ? b : nan);
  return -a;
}

template <Op op, class V>
CUELBO_INLINE Sloped<V> function(V x) {
  const V one = splat<V>(1);
  const auto sin = [](auto t) { return std::sin(t); };
  const auto cos = [](auto t) { return std::cos(t); };
  if constexpr (op == Op::square) {
    return {x * x, x + x};
  } else if constexpr (op == Op::sqrt) {
    return {sqrt(x), splat<V>(0.5) / sqrt(x)};
  } else if constexpr (op == Op::abs) {
    return {abs(x), x > 0 ? one : (x < 0 ? -one : V{})};
  } else if constexpr (op == Op::exp) {
    return {exp(x), exp(x)};
  } else if constexpr (op == Op::expm1) {
    const Exponential<V> e = exponential(x);
    return {e.minus_one, e.value};
  } else if constexpr (op == Op::log) {
    return {checked_log(x), one / x};
  } else if constexpr (op == Op::log1p) {
    return {x < -1 ? splat<V>(kNotANumber) : log1p(x), one / (x + 1)};
  } else if constexpr (op == Op::softplus || op == Op::sigmoid) {
    const V odds = decay(abs(x));
    const V inverse = divide(one, odds + 1);
    const V sigmoid = x < 0 ? odds * inverse : inverse;
    if constexpr (op == Op::sigmoid) return {sigmoid, odds * inverse * inverse};
    return {at_least(x, V{}) + log1p(odds), sigmoid};
  } else if constexpr (op == Op::tanh) {
    const Exponential<V> e = exponential(-2 * abs(x));
    const V inverse = one / (e.value + 1);
    return {(x < 0 ? e.minus_one : -e.minus_one) * inverse, 4 * e.value * inverse * inverse};
  } else if constexpr (op == Op::sin) {
    return {by_lane(x, sin), by_lane(x, cos)};
  } else if constexpr (op == Op::cos) {
    return {by_lane(x, cos), -by_lane(x, sin)};
  } else if constexpr (op == Op::atan) {
    return {by_lane(x, [](auto t) { return std::atan(t); }), one / (x * x + 1)};
  } else if constexpr (op == Op::normal_log_cdf) {
    const double limit = kIsSingle<V> ? 1e18 : 1e150;  // whose square is finite
    const Term<V> term = Probit::term<V>(clamp(x, -limit, limit), {1, 0}, nullptr);
    return {term.value, term.slope};
  } else {
    return stirling(x);
  }
}

}  // namespace operations

/// Arguments that the operation does not take are ignored.
template <Op op, class V>
CUELBO_INLINE Sloped<V> apply(V a, V b, V c) {
  if constexpr (op < Op::square) {
    return {operations::combine<op>(a, b, c)};
  } else {
    return operations::function<op>(a);
  }
}

/// With a slope in each of the first arguments.
template <class V>
struct KernelResult {
  V value;
  Array<V, kMostSlopes> slopes{};
};

template <Op op, class K, class V>
CUELBO_INLINE KernelResult<V> apply_kernel(const Array<V, kMostArguments>& x) {
  constexpr int kExtras = kExtraCount<K>;
  if constexpr (op == Op::term) {
    Extras<K, V> prepared{};
    for (int k = 0; k < kExtras; ++k) prepared[k] = prepare<K>(k, x[1 + k]);
    const auto term = whole_term<K>(x[0], Row<V>{x[1 + kExtras], x[2 + kExtras]}, prepared.items);
    KernelResult<V> y{term.value, {term.slope}};
    for (int k = 0; k < kExtras; ++k) y.slopes[1 + k] = term.extra_slopes[k] / x[1 + k];
    return y;
  } else {
    const auto rest = row_normaliser<K>(x.items, x[kExtras]);
    KernelResult<V> y{rest.value};
    for (int k = 0; k < kExtras; ++k) y.slopes[k] = rest.slopes[k];
    return y;
  }
}

}  // namespace cuelbo::kernels
