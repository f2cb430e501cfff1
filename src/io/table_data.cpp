#include "io/table_data.hpp"

#include <fmt/core.h>

#include <iterator>
#include <utility>

#include "cuelbo/error.hpp"
#include "io/table_limits.hpp"
#include "io/text.hpp"

namespace cuelbo::detail {

std::vector<std::size_t> Factor::counts() const {
  std::vector<std::size_t> rows(levels.size());
  for (const std::uint32_t code : codes) {
    if (code != kMissing) ++rows[code];
  }
  return rows;
}

void TableData::append(Column column) {
  if (column.name.empty()) throw InputError("a column needs a name");
  if (position_of_name.contains(column.name)) {
    throw InputError(fmt::format("the table already has a column {}", in_quotes(column.name)));
  }
  if (!columns.empty() && column.size() != rows) {
    throw InputError(fmt::format("column {} has {} values, but the table has {} rows",
                                 in_quotes(column.name), column.size(), rows));
  }
  kTableRows.require(column.size(), "the table");
  kTableColumns.require(columns.size() + 1, "the table");
  rows = column.size();
  position_of_name.emplace(column.name, columns.size());
  columns.push_back(std::make_shared<const Column>(std::move(column)));
}

const Column& TableData::column(std::string_view name) const {
  const auto found = position_of_name.find(name);
  if (found != position_of_name.end()) return *columns[found->second];
  if (origin && columns.size() == 1 && columns[0]->name.find_first_of(" |") != std::string::npos) {
    throw InputError(fmt::format(
        "{} has no column {}, only {}; fields must be separated by commas, semicolons or tabs",
        origin->file, in_quotes(name), in_quotes(columns[0]->name)));
  }
  std::vector<std::string_view> names;
  names.reserve(columns.size());
  for (const auto& other : columns) names.emplace_back(other->name);
  throw InputError(fmt::format("{} has no column {}{}", origin ? origin->file : "the table",
                               in_quotes(name), suggest(name, names)));
}

const std::vector<double>& TableData::numbers(std::string_view name) const {
  const Column& found = column(name);
  if (found.text) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (found.is_missing(row)) continue;
      throw InputError(fmt::format("column {}, {}: {} is text, but a number is needed",
                                   in_quotes(name), locate(row),
                                   in_quotes(found.text->levels[found.text->codes[row]])));
    }
    throw InputError(fmt::format("column {} is text, but numbers are needed", in_quotes(name)));
  }
  require_sound(found);
  return found.numbers;
}

void TableData::refuse(const Column& column, const std::optional<Flaw>& flaw) const {
  if (!flaw) return;
  throw InputError(
      fmt::format("column {}, {}: {}", in_quotes(column.name), locate(flaw->row), flaw->problem));
}

std::string TableData::locate(std::size_t row) const {
  if (!origin) return fmt::format("row {}", row + 1);
  const auto [anchor, line] = *std::prev(origin->line_of_row.upper_bound(row));
  return fmt::format("row {} (line {} of {})", origin->rows_before + row + 1, line + (row - anchor),
                     origin->file);
}

}  // namespace cuelbo::detail
