#include "io/label_columns.hpp"

#include <algorithm>
#include <array>

#include "io/factor_builder.hpp"
#include "io/text.hpp"

namespace cuelbo::detail {
namespace {

/// Such as "ID", "order_id" or "Date". A "wait_time" is a measurement.
bool is_named_as_label(std::string_view name) {
  const std::string lower = lower_ascii(name);
  const std::string_view last = std::string_view(lower).substr(lower.find_last_of("_. ") + 1);
  const auto is_last = [&](std::string_view word) { return last == word; };
  return lower == "time" ||
         std::ranges::any_of(std::array{"id", "date", "datetime", "timestamp"}, is_last);
}

bool keeps_rising(const std::vector<double>& x) {
  constexpr std::size_t kFewestRises = 10;  // that chance would not give
  std::size_t rises = 0;
  for (std::size_t i = 1; i < x.size(); ++i) {
    if (x[i] < x[i - 1]) return false;
    rises += x[i] > x[i - 1] ? 1 : 0;
  }
  return rises >= std::max(kFewestRises, x.size() / 2);
}

}  // namespace

bool is_flag(const Column& column) {
  return column.text && !column.text->levels.empty() &&
         std::ranges::all_of(column.text->levels,
                             [](const std::string& level) { return truth_of(level).has_value(); });
}

bool labels_rows(const Column& column) {
  if (column.text) return !is_flag(column);
  // Dates such as 31.12.1999 are numbers that could not be read.
  const bool unreadable =
      column.flaw && std::ranges::all_of(column.numbers, [](double x) { return std::isnan(x); });
  return unreadable || is_named_as_label(column.name) || keeps_rising(column.numbers);
}

}  // namespace cuelbo::detail
