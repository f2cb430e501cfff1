#include "data/table_data.hpp"

#include <fmt/core.h>

#include <iterator>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/meaning.hpp"
#include "data/table_limits.hpp"

namespace cuelbo::detail {

std::vector<std::size_t> Factor::counts() const {
  std::vector<std::size_t> rows(levels.size());
  for (const std::uint32_t code : codes) {
    if (code != kMissing) ++rows[code];
  }
  return rows;
}

std::string Column::field(std::size_t row) const {
  if (const std::optional<Factor>& own = written()) return std::string(own->at(row));
  if (is_missing(row)) return {};
  if (decimals.empty() || decimals[row] == 0) return fmt::format("{}", numbers[row]);
  return fmt::format("{:.{}f}", numbers[row], decimals[row]);
}

const TextMeaning& Column::meaning() const {
  std::call_once(lazy_meaning->once, [this] { lazy_meaning->value = find_meaning(*this); });
  return lazy_meaning->value;
}

void TableData::append(Column column) {
  if (column.name.empty()) throw InputError("a column needs a name");
  if (names.contains(column.name)) {
    throw InputError(fmt::format("the table already has a column {}", in_quotes(column.name)));
  }
  if (!columns.empty() && column.size() != rows) {
    throw InputError(fmt::format("column {} has {} values, but the table has {} rows",
                                 in_quotes(column.name), column.size(), rows));
  }
  kTableRows.require(column.size(), "the table");
  kTableColumns.require(columns.size() + 1, "the table");
  rows = column.size();
  names.add(column.name);
  columns.push_back(std::make_shared<const Column>(std::move(column)));
}

void TableData::name_rows(Column column) {
  if (column.size() != rows)
    throw InputError(fmt::format("there are {} row names for {} rows", column.size(), rows));
  column.name = "(row names)";
  row_names = std::make_shared<const Column>(std::move(column));
}

const Column* TableData::find(std::string_view name) const {
  const std::optional<std::size_t> position = names.find(name);
  return position ? columns[*position].get() : nullptr;
}

const Column& TableData::column(std::string_view name) const {
  if (const Column* found = find(name)) return *found;
  const std::string folded = fold_case(name);
  std::vector<std::string_view> all;
  std::vector<std::string_view> alike;
  for (const auto& other : columns) {
    all.emplace_back(other->name);
    if (fold_case(other->name) == folded) alike.emplace_back(other->name);
  }
  std::string hint = suggest(name, all);
  if (alike.size() > 1) {
    hint = fmt::format(", and both {} and {} differ from it only in letter case; name one exactly",
                       in_quotes(alike[0]), in_quotes(alike[1]));
  } else if (origin && all.size() == 1 && all[0].find_first_of(" |") != std::string::npos) {
    hint = fmt::format(
        ", only {}; separate fields by commas, semicolons or tabs, or by spaces with as many in "
        "every line, and any text that has a space in quotes",
        in_quotes(all[0]));
  }
  throw InputError(fmt::format("{} has no column {}{}", origin ? origin->file : "the table",
                               in_quotes(name), hint));
}

std::set<const Column*> TableData::distinct_columns(std::span<const std::string> wanted) const {
  std::set<const Column*> found;
  for (const std::string& name : std::set(wanted.begin(), wanted.end())) {
    const Column& own = column(name);
    if (found.insert(&own).second) continue;
    throw InputError(fmt::format(
        "the model has two columns whose names differ only in letter case, but {} has only {}",
        origin ? origin->file : "the table", in_quotes(own.name)));
  }
  return found;
}

const std::vector<double>& TableData::numbers(std::string_view name) const {
  const Column& found = column(name);
  if (const TextMeaning& meaning = found.meaning(); meaning.kind != TextMeaning::Kind::none) {
    refuse(found, meaning.flaw);
    return meaning.numbers;
  }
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
