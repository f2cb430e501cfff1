#include "base/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/interrupt.hpp"
#include "base/linear_algebra.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRoundingNoise = 4 * std::numeric_limits<double>::epsilon();
constexpr int kLargestExponent = 1000;  // Keeps a power of two and its inverse normal.

/// A checkpoint knows its models by their scaled columns, so each column's sums keep their order.
/// `Row` has a number for each column.
template <class Row, class Pass>
std::vector<Moments> moments_of_rows(const Pass& pass, Eigen::Index columns) {
  std::size_t rows = 0;
  const auto for_each_row = [&](auto visit) {
    rows = 0;
    pass([&](std::span<const double> band) {
      for (const double* row = band.data(); row < band.data() + band.size(); row += columns) {
        allow_interrupt(++rows);
        visit(Eigen::Map<const Row>(row, columns));
      }
    });
  };
  Row low = Row::Constant(columns, kInfinity);
  Row high = -low;
  for_each_row([&](const auto& x) {
    low = low.min(x);
    high = high.max(x);
  });
  const auto n = static_cast<double>(rows);
  const Row magnitude = low.abs().max(high.abs());
  // A power of two that brings values near 1, so that squares stay in range.
  const Row shrink = magnitude.unaryExpr([](double size) {
    return std::ldexp(1.0, -std::clamp(std::ilogb(size), -kLargestExponent, kLargestExponent));
  });
  // Sums of differences stay small when the values share a large constant.
  Row centre = low * shrink;
  Row sums = Row::Zero(columns);
  for_each_row([&](const auto& x) { sums += x * shrink - centre; });
  centre += sums / n;
  sums.setZero();
  Row all_squares = sums;
  for_each_row([&](const auto& x) {
    sums += x * shrink - centre;
    all_squares += (x * shrink - centre).square();
  });

  std::vector<Moments> moments;
  moments.reserve(static_cast<std::size_t>(columns));
  for (Eigen::Index j = 0; j < columns; ++j) {
    const double range = high[j] - low[j];
    const double mean = centre[j] + sums[j] / n;
    const double squares = std::max(0.0, all_squares[j] - sums[j] * sums[j] / n);
    Moments& m = moments.emplace_back();
    m.mean = mean / shrink[j];
    m.rms = std::hypot(mean, std::sqrt(squares / n)) / shrink[j];
    if (range > kRoundingNoise * magnitude[j])
      m.sd = std::isfinite(range) ? std::sqrt(squares / (n - 1)) / shrink[j] : kInfinity;
  }
  return moments;
}

}  // namespace

std::vector<Moments> column_moments(std::span<const double> values, std::size_t columns) {
  const auto pass = [&](const auto& visit) { visit(values); };
  if (columns == 1) return moments_of_rows<Eigen::Array<double, 1, 1>>(pass, 1);
  return column_moments(pass, columns);
}

std::vector<Moments> column_moments(const std::function<void(const VisitRows&)>& pass,
                                    std::size_t columns) {
  return moments_of_rows<Eigen::ArrayXd>(pass, static_cast<Eigen::Index>(columns));
}

std::vector<Moments> column_moments(std::span<const double> values, std::size_t columns,
                                    std::span<const double> weights) {
  std::vector<Moments> all = column_moments(values, columns);
  if (weights.empty()) return all;
  const double total = as_vector(weights).sum();
  const Eigen::ArrayXd shares = as_vector(weights) / total;
  // Weights that add up to less than two rows cannot be counts.
  const double correction = total < 2 ? 1 : total / (total - 1);
  for (Eigen::Index j = 0; Moments& own : all) {
    const auto column = as_rows(values, std::ssize(all)).col(j++).array();
    if (!std::isnormal(own.sd)) continue;
    const Eigen::ArrayXd scores = (column - own.mean) / own.sd;
    const double shift = (shares * scores).sum();
    const double variance = (shares * (scores - shift).square()).sum();
    own.mean += own.sd * shift;
    own.rms = std::hypot(own.mean, own.sd * std::sqrt(variance));
    own.sd *= std::sqrt(correction * variance);
  }
  return all;
}

}  // namespace cuelbo::detail
