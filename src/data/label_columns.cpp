#include "data/label_columns.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "data/factor_builder.hpp"

namespace cuelbo::detail {
namespace {

/// Such as "ID", "order_id", "userId" or "Date". A "wait_time" is a measurement.
bool is_named_as_label(std::string_view name) {
  std::size_t start = name.find_last_of("_. ") + 1;
  for (std::size_t i = start + 1; i < name.size(); ++i) {
    if (name[i - 1] >= 'a' && name[i - 1] <= 'z' && name[i] >= 'A' && name[i] <= 'Z') start = i;
  }
  const std::string last = lower_ascii(name.substr(start));
  const auto is_last = [&](std::string_view word) { return last == word; };
  const std::string whole = lower_ascii(name);
  return whole == "time" || whole == "datetime" || whole == "timestamp" ||
         std::ranges::any_of(std::array{"id", "date", "datetime", "timestamp"}, is_last);
}

/// Whether it moves in at least half of its rows, and never back.
bool keeps_its_way(const std::vector<double>& x) {
  constexpr std::size_t kFewestMoves = 10;  // that chance would not give
  std::size_t rises = 0;
  std::size_t falls = 0;
  for (std::size_t i = 1; i < x.size() && rises * falls == 0; ++i) {
    rises += x[i] > x[i - 1] ? 1 : 0;
    falls += x[i] < x[i - 1] ? 1 : 0;
  }
  return rises * falls == 0 && rises + falls >= std::max(kFewestMoves, x.size() / 2);
}

/// Such as 31.12.1999, which looks like a number that cannot be read.
bool holds_dates(const Column& column) {
  return column.flaw && column.spelling &&
         std::ranges::all_of(column.spelling->levels, [](const std::string& level) {
           return std::ranges::count(level, '.') == 2 && level.rfind('.') - level.find('.') <= 3;
         });
}

}  // namespace

bool is_flag(const Column& column) {
  return column.text && !column.text->levels.empty() &&
         std::ranges::all_of(column.text->levels,
                             [](const std::string& level) { return truth_of(level).has_value(); });
}

bool labels_rows(const Column& column) {
  if (column.text) return !is_flag(column);
  return holds_dates(column) || is_named_as_label(column.name) || keeps_its_way(column.numbers);
}

}  // namespace cuelbo::detail
