#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace cuelbo::detail {

/// A sum that has the same bits however its terms are ordered or grouped. Each term goes whole into
/// an integer for its range of exponents. Only terms under 2^-96 of the largest are ever dropped,
/// and which they are depends on that one alone. It takes up to 2^42 terms.
class OrderlessSum {
 public:
  OrderlessSum& operator+=(double term) {
    const auto bits = std::bit_cast<std::uint64_t>(term);
    const auto exponent = static_cast<std::int64_t>(bits >> 52 & 0x7FF);
    if (exponent == 0x7FF) {
      not_finite_ += term;
      return *this;
    }
    // A subnormal number has no leading 1, and the scale of the least normal one.
    const std::uint64_t leading = exponent > 0 ? std::uint64_t{1} << 52 : 0;
    const std::int64_t scale = std::max<std::int64_t>(exponent, 1);
    const Integer digits = Integer{(bits << 12 >> 12) | leading} << (scale & (kRangeBits - 1));
    add(scale / kRangeBits, std::signbit(term) ? -digits : digits);
    return *this;
  }

  OrderlessSum& operator+=(const OrderlessSum& other) {
    for (std::int64_t i = 0; i < kKept; ++i) add(other.top_ - i, other.ranges_[i]);
    not_finite_ += other.not_finite_;
    return *this;
  }

  [[nodiscard]] double value() const {
    double sum = not_finite_;
    for (std::int64_t i = kKept; i-- > 0;) {
      sum += std::ldexp(static_cast<double>(ranges_[i]),
                        static_cast<int>((top_ - i) * kRangeBits - 1075));
    }
    return sum;
  }

 private:
  __extension__ using Integer = __int128;
  static constexpr std::int64_t kRangeBits = 32;
  static constexpr std::int64_t kKept = 4;

  void add(std::int64_t range, Integer digits) {
    if (range > top_) {
      for (std::int64_t i = kKept, rise = range - top_; i-- > 0;)
        ranges_[i] = i >= rise ? ranges_[i - rise] : 0;
      top_ = range;
    }
    if (top_ - range < kKept) ranges_[top_ - range] += digits;
  }

  Integer ranges_[kKept] = {};  ///< From `top_` down.
  std::int64_t top_ = 0;
  double not_finite_ = 0;
};

}  // namespace cuelbo::detail
