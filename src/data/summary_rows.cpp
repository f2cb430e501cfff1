#include "data/summary_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

bool labels_a_summary(std::string_view field) {
  constexpr auto kLabels =
      std::to_array<std::string_view>({"grand total", "sum", "all", "overall", "average", "mean"});
  std::string word = lower_ascii(field);
  if (word.ends_with(':')) word.pop_back();
  return word.starts_with("total") || std::ranges::find(kLabels, word) != kLabels.end();
}

bool agrees_after_rounding(double written, double exact) {
  return std::abs(written - exact) < 2e-3 * std::abs(exact);
}

}  // namespace

bool SummaryFinder::ends_in_summary(const TableData& part,
                                    std::span<const std::string_view> fields) {
  tallies_.resize(part.columns.size());
  int numbers = 0;
  int sums = 0;
  int means = 0;
  bool lacks_label = false;
  bool label_is_data = false;
  for (std::size_t j = 0; j < tallies_.size(); ++j) {
    const Column& column = *part.columns[j];
    Tally& tally = tallies_[j];
    for (const double value : column.numbers) {
      if (!std::isnan(value)) tally = {tally.sum + value, tally.count + 1};
    }
    if (column.text ? column.is_missing(part.rows - 1) : std::isnan(column.numbers.back())) {
      lacks_label = true;
    } else if (column.text) {
      label_is_data |= labels_a_summary(column.text->at(part.rows - 1)) &&
                       std::ranges::count(column.text->codes, column.text->codes.back()) > 1;
    } else {
      const double last = column.numbers.back();
      ++numbers;
      sums += agrees_after_rounding(last, tally.sum - last) ? 1 : 0;
      means += agrees_after_rounding(last, (tally.sum - last) / (tally.count - 1)) ? 1 : 0;
    }
  }
  const std::size_t rows = part.origin->rows_before + part.rows;
  if (rows < 3) return false;
  // A label that other rows have too is a level, and one of many rows may lie at the mean.
  if (std::ranges::any_of(fields, labels_a_summary))
    return sums > 0 || (means > 0 && !label_is_data);
  // With no label, only sums that chance would not give.
  return sums == numbers && sums > 1 && (lacks_label || rows >= 10);
}

}  // namespace cuelbo::detail
