// The functions of elements. Most are one operation; the rest are composed, and so need no
// derivative of their own.
#include <cmath>

#include "models/traced/node.hpp"

namespace cuelbo::traced {

using detail::compute;
using kernels::Op;

Value operator-(const Value& x) { return compute(Op::negate, {x}); }
Value operator+(const Value& a, const Value& b) { return compute(Op::add, {a, b}); }
Value operator-(const Value& a, const Value& b) { return compute(Op::subtract, {a, b}); }
Value operator*(const Value& a, const Value& b) { return compute(Op::multiply, {a, b}); }
Value operator/(const Value& a, const Value& b) { return compute(Op::divide, {a, b}); }
Value operator<(const Value& a, const Value& b) { return compute(Op::less, {a, b}); }
Value operator>(const Value& a, const Value& b) { return b < a; }
Value operator<=(const Value& a, const Value& b) { return 1 - (b < a); }
Value operator>=(const Value& a, const Value& b) { return 1 - (a < b); }

Value where(const Value& condition, const Value& a, const Value& b) {
  return compute(Op::where, {condition, a, b});
}
Value min(const Value& a, const Value& b) { return where(b < a, b, a); }
Value max(const Value& a, const Value& b) { return where(a < b, b, a); }

Value abs(const Value& x) { return compute(Op::abs, {x}); }
Value square(const Value& x) { return compute(Op::square, {x}); }
Value sqrt(const Value& x) { return compute(Op::sqrt, {x}); }
Value exp(const Value& x) { return compute(Op::exp, {x}); }
Value expm1(const Value& x) { return compute(Op::expm1, {x}); }
Value log(const Value& x) { return compute(Op::log, {x}); }
Value log1p(const Value& x) { return compute(Op::log1p, {x}); }
Value sin(const Value& x) { return compute(Op::sin, {x}); }
Value cos(const Value& x) { return compute(Op::cos, {x}); }
Value atan(const Value& x) { return compute(Op::atan, {x}); }
Value tanh(const Value& x) { return compute(Op::tanh, {x}); }
Value inv_logit(const Value& x) { return compute(Op::sigmoid, {x}); }
Value softplus(const Value& x) { return compute(Op::softplus, {x}); }
Value normal_log_cdf(const Value& x) { return compute(Op::normal_log_cdf, {x}); }

Value normal_cdf(const Value& x) { return exp(normal_log_cdf(x)); }
Value logit(const Value& p) { return log(p) - log1p(-p); }

Value lgamma(const Value& x) {
  return (x - 0.5) * log(x) - x + kernels::kHalfLogTwoPi + compute(Op::stirling_remainder, {x});
}

Value pow(const Value& x, const Value& exponent) {
  const detail::Node& node = *exponent.node();
  const double whole = node.is_data() && node.size == 1 ? node.at(0) : 0.5;
  if (whole != std::floor(whole) || std::abs(whole) > 0x1p30)
    return exp(compute(Op::times, {exponent, log(x)}));
  if (whole == 0) return compute(Op::times, {0, x}) + 1;
  if (whole < 0) return 1 / pow(x, -whole);
  if (whole == 1) return x;
  return square(pow(x, std::floor(whole / 2))) * (std::fmod(whole, 2) == 1 ? x : 1);
}

Value log_add_exp(const Value& a, const Value& b) {
  const Value rises = a < b;
  const Value low = where(rises, a, b);
  const Value high = where(rises, b, a);
  return where(abs(low) < kernels::kInfinity, high + softplus(low - high), high);
}

}  // namespace cuelbo::traced
