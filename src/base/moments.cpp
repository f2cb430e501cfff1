#include "base/moments.hpp"
#include "base/interrupt.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cuelbo::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRoundingNoise = 4 * std::numeric_limits<double>::epsilon();
constexpr int kLargestExponent = 1000;  // Keeps a power of two and its inverse normal.

struct Accumulator {
  double low = kInfinity;
  double high = -kInfinity;
  double shrink = 1;  ///< A power of two that brings values near 1, so that squares stay in range.
  double mean = 0;    ///< This and the sums are of shrunken values.
  double sum = 0;
  double squares = 0;

  [[nodiscard]] double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
};

}  // namespace

std::vector<Moments> column_moments(std::span<const double> values, std::size_t columns) {
  std::vector<Accumulator> accumulators(columns);
  const auto for_each_value = [&](auto visit) {
    for (std::size_t start = 0, row = 0; start < values.size(); start += columns) {
      allow_interrupt(++row);
      for (std::size_t j = 0; j < columns; ++j) visit(accumulators[j], values[start + j]);
    }
  };
  const std::size_t rows = values.size() / columns;
  const auto n = static_cast<double>(rows);

  for_each_value([](Accumulator& a, double x) {
    a.low = std::min(a.low, x);
    a.high = std::max(a.high, x);
  });
  for (Accumulator& a : accumulators) {
    a.shrink = std::ldexp(
        1.0, -std::clamp(std::ilogb(a.magnitude()), -kLargestExponent, kLargestExponent));
  }
  // Sums of differences stay small when the values share a large constant.
  for_each_value([](Accumulator& a, double x) { a.sum += x * a.shrink - a.low * a.shrink; });
  for (Accumulator& a : accumulators) {
    a.mean = a.low * a.shrink + a.sum / n;
    a.sum = 0;
  }
  for_each_value([](Accumulator& a, double x) {
    const double deviation = x * a.shrink - a.mean;
    a.sum += deviation;
    a.squares += deviation * deviation;
  });

  std::vector<Moments> moments;
  moments.reserve(columns);
  for (const Accumulator& a : accumulators) {
    const double range = a.high - a.low;
    const double mean = a.mean + a.sum / n;
    const double squares = std::max(0.0, a.squares - a.sum * a.sum / n);
    Moments& m = moments.emplace_back();
    m.mean = mean / a.shrink;
    m.rms = std::hypot(mean, std::sqrt(squares / n)) / a.shrink;
    if (range > kRoundingNoise * a.magnitude()) {
      m.sd = std::isfinite(range) ? std::sqrt(squares / (n - 1)) / a.shrink : kInfinity;
    }
  }
  return moments;
}

}  // namespace cuelbo::detail
