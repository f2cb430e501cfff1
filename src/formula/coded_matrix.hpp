#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace cuelbo::detail {

/// A design's numbers, where most of its columns are the levels of factors. Each row differs from
/// a common row in at most one column of each term, so only those entries are stored.
struct CodedMatrix {
  static constexpr std::int32_t kNone = -1;

  std::vector<double> common;
  std::size_t width = 0;             ///< The entries in each row.
  std::vector<std::int32_t> places;  ///< Their columns, or kNone.
  std::vector<double> values;

  [[nodiscard]] bool empty() const { return places.empty(); }
  [[nodiscard]] std::size_t rows() const { return places.size() / width; }

  /// Calls visit(column, excess) for each entry of a row, with what it adds to the common row.
  template <class Visit>
  void for_each_excess(std::size_t row, const Visit& visit) const {
    for (std::size_t e = row * width; e < (row + 1) * width; ++e) {
      if (places[e] != kNone)
        visit(places[e], values[e] - common[static_cast<std::size_t>(places[e])]);
    }
  }

  /// Some rows in full, one after another.
  [[nodiscard]] std::vector<double> band(std::size_t first, std::size_t count) const {
    std::vector<double> all;
    all.reserve(count * common.size());
    for (std::size_t row = first; row < first + count; ++row) {
      const std::size_t start = all.size();
      all.insert(all.end(), common.begin(), common.end());
      for (std::size_t e = row * width; e < (row + 1) * width; ++e) {
        if (places[e] != kNone) all[start + static_cast<std::size_t>(places[e])] = values[e];
      }
    }
    return all;
  }

  /// Passes all the rows in full to `visit`, a few at a time.
  template <class Visit>
  void for_each_band(const Visit& visit) const {
    constexpr std::size_t kBandNumbers = 4096;
    const std::size_t step = kBandNumbers / common.size() + 1;
    for (std::size_t first = 0; first < rows(); first += step)
      visit(std::span<const double>(band(first, std::min(step, rows() - first))));
  }
};

}  // namespace cuelbo::detail
