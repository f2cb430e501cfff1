#include "formula/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

Rows::Rows(std::size_t count) : kept_(count) {
  if (count == 0) throw InputError("a model needs at least one row of data");
  std::iota(kept_.begin(), kept_.end(), std::size_t{0});
}

Rows::Rows(const TableData& table, const std::vector<std::string>& columns,
           std::optional<bool> drop_missing)
    : Rows(table, Rows(table.rows).kept_, columns, drop_missing) {}

Rows::Rows(const TableData& table, std::vector<std::size_t> among,
           const std::vector<std::string>& columns, std::optional<bool> drop_missing)
    : table_(&table), kept_(std::move(among)) {
  std::set<std::string_view> seen;
  for (const std::string& name : columns) {
    if (!seen.insert(name).second) continue;
    const Column& column = table.column(name);
    const auto is_missing = [&](std::size_t row) { return column.is_missing(row); };
    const auto first = std::ranges::find_if(kept_, is_missing);
    if (first == kept_.end()) continue;
    if (drop_missing != true) {
      const std::string count = table.origin && !table.origin->whole
                                    ? ""
                                    : fmt::format(" ({} of {} in this column)",
                                                  std::ranges::count_if(kept_, is_missing), size());
      const std::string_view advice =
          drop_missing.has_value()
              ? "; --drop-missing (drop_missing in a program) leaves such rows out"
              : "";
      fail(name, static_cast<std::size_t>(first - kept_.begin()),
           fmt::format("the value is missing{}{}", count, advice));
    }
    dropped_ += std::erase_if(kept_, is_missing);
    if (kept_.empty()) {
      throw InputError(fmt::format(
          "no rows are left after dropping those that are missing in column {}", in_quotes(name)));
    }
  }
}

bool Rows::is_whole_table() const {
  return table_ != nullptr && size() == table_->rows && std::ranges::is_sorted(kept_);
}

std::vector<double> Rows::pick(const std::vector<double>& whole) const {
  std::vector<double> values(size());
  std::ranges::transform(kept_, values.begin(), [&](std::size_t row) { return whole[row]; });
  return values;
}

Rows Rows::reordered(std::span<const std::size_t> order) const {
  Rows rows = *this;
  std::ranges::transform(order, rows.kept_.begin(), [this](std::size_t i) { return kept_[i]; });
  return rows;
}

std::string Rows::locate(std::string_view label, std::size_t i) const {
  const bool is_column = table_ != nullptr && table_->find(label) != nullptr;
  return fmt::format("{}{}, {}", is_column ? "column " : "", in_quotes(label),
                     table_ != nullptr ? table_->locate(kept_[i]) : fmt::format("row {}", i + 1));
}

void Rows::fail(std::string_view label, std::size_t i, std::string_view problem) const {
  throw InputError(fmt::format("{}: {}", locate(label, i), problem));
}

void Rows::require_finite(std::string_view label, std::span<const double> values) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i]))
      fail(label, i, fmt::format("{} is not a finite number", values[i]));
  }
}

}  // namespace cuelbo::detail
