#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace cuelbo::detail {

struct Moments {
  double mean = 0;
  /// With n - 1. Exactly 0 if the values differ by no more than rounding, and infinite if their
  /// range overflows.
  double sd = 0;
  double rms = 0;
};

/// The moments of each column of finite values stored row after row, accurate at any magnitude.
std::vector<Moments> column_moments(std::span<const double> values, std::size_t columns);

/// The same, where each row counts as often as its weight says. No weights are all 1.
std::vector<Moments> column_moments(std::span<const double> values, std::size_t columns,
                                    std::span<const double> weights);

/// Takes some whole rows.
using VisitRows = std::function<void(std::span<const double>)>;
/// The same, for rows that are not stored. `pass` gives them all in turn to its argument.
std::vector<Moments> column_moments(const std::function<void(const VisitRows&)>& pass,
                                    std::size_t columns);

}  // namespace cuelbo::detail
