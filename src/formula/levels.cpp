#include "formula/levels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "base/text.hpp"
#include "data/cell.hpp"
#include "data/factor_builder.hpp"
#include "data/meaning.hpp"

namespace cuelbo::detail {
namespace {

/// From here on, neighbouring whole numbers may print alike.
constexpr double kLongCode = 1e15;

bool is_whole(double x) { return x == std::floor(x); }

std::string level_of_number(double x) { return x == 0 ? "0" : fmt::format("{:.15g}", x); }

/// Levels in the order of `key_of(i)` over the rows in use, named by `name_of(i)` at the first row
/// of each. Neighbours with one name, such as 0.1 + 0.2 and 0.3, are one level.
template <class Key, class Name>
Factor factor_by(std::size_t rows, const Key& key_of, const Name& name_of) {
  std::map<decltype(key_of(0)), std::size_t> first_row;
  std::vector<std::size_t> first_of(rows);
  for (std::size_t i = 0; i < rows; ++i)
    first_of[i] = first_row.try_emplace(key_of(i), i).first->second;
  Factor factor{.codes = std::vector<std::uint32_t>(rows), .levels = {}};
  for (const auto& [key, i] : first_row) {
    std::string name = name_of(i);
    if (factor.levels.empty() || name != factor.levels.back())
      factor.levels.push_back(std::move(name));
    factor.codes[i] = static_cast<std::uint32_t>(factor.levels.size() - 1);
  }
  for (std::size_t i = 0; i < rows; ++i) factor.codes[i] = factor.codes[first_of[i]];
  return factor;
}

/// Such as ? or a spreadsheet's #DIV/0!.
bool is_placeholder(std::string_view level) {
  return level.find_first_not_of("?.-*_") == std::string_view::npos ||
         (level.starts_with('#') && (level.ends_with('!') || level.ends_with('?')));
}

/// Identifiers that are mostly numbers, such as 101, 102 and 102b.
Factor factor_of_spellings(const Column& column, const Rows& rows) {
  Factor factor = restrict_to_rows(column.spelling.value(), rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!is_placeholder(factor.at(i))) continue;
    rows.fail(
        column.name, i,
        in_quotes(factor.at(i)) + " is not a level; correct it, or write NA if it is missing");
  }
  return factor;
}

std::optional<double> number_of_level(std::string_view level) {
  for (const std::optional<bool> truth : {boolean_of(level), truth_of(level)}) {
    if (truth.has_value()) return *truth ? 1 : 0;
  }
  const Cell cell = read_cell(level);
  return cell.kind == Cell::Kind::number ? std::optional(cell.value) : std::nullopt;
}

}  // namespace

Factor restrict_to_rows(const Factor& whole, const Rows& rows) {
  std::vector<std::uint32_t> new_code(whole.levels.size(), Factor::kMissing);
  for (const std::size_t row : rows.kept()) new_code[whole.codes[row]] = 0;
  Factor factor;
  for (std::size_t code = 0; code < new_code.size(); ++code) {
    if (new_code[code] == Factor::kMissing) continue;
    new_code[code] = static_cast<std::uint32_t>(factor.levels.size());
    factor.levels.push_back(whole.levels[code]);
  }
  factor.codes.reserve(rows.size());
  for (const std::size_t row : rows.kept()) factor.codes.push_back(new_code[whole.codes[row]]);
  return factor;
}

Factor factor_of_numbers(const std::vector<double>& values) {
  return factor_by(
      values.size(), [&](std::size_t i) { return values[i]; },
      [&](std::size_t i) { return level_of_number(values[i]); });
}

Factor factor_of_identifiers(const Column& column, const TableData& table, const Rows& rows) {
  if (column.text) return restrict_to_rows(*column.text, rows);
  const auto is_long = [](double x) { return std::abs(x) >= kLongCode; };
  if (column.spelling && (column.flaw || std::ranges::any_of(column.numbers, is_long)))
    return factor_of_spellings(column, rows);

  const std::vector<double> values = rows.pick(table.numbers(column.name));
  rows.require_finite(column.name, values);
  const auto written = [&](std::size_t i) {
    const std::size_t row = rows.kept()[i];
    return column.spelling || column.spelling_code(row) > 0 ? column.field(row)
                                                            : level_of_number(values[i]);
  };
  const auto key_of = [&](std::size_t i) {
    return std::pair(values[i], column.spelling_code(rows.kept()[i]));
  };
  Factor factor = factor_by(rows.size(), key_of, written);

  // Programs write whole numbers as 1 or as 1.0 by their type, so that shows nothing.
  std::vector<double> level_values(factor.levels.size());
  for (std::size_t i = 0; i < rows.size(); ++i) level_values[factor.codes[i]] = values[i];
  for (std::size_t j = 1; j < level_values.size(); ++j) {
    const std::string both = factor.levels[j - 1] + factor.levels[j];
    if (level_values[j] != level_values[j - 1] || !is_whole(level_values[j]) ||
        both.find_first_of(".,") == std::string::npos)
      continue;
    rows.fail(column.name,
              static_cast<std::size_t>(std::ranges::find(factor.codes, j) - factor.codes.begin()),
              fmt::format("{} and {} are the same number; spell them alike, or if they are "
                          "different levels, put a letter before every value",
                          in_quotes(factor.levels[j]), in_quotes(factor.levels[j - 1])));
  }
  if (!column.spelling && std::ranges::all_of(level_values, is_whole))
    std::ranges::transform(level_values, factor.levels.begin(), level_of_number);
  return factor;
}

Factor factor_of_booleans(const Column& column, const Rows& rows) {
  const std::vector<double>& truths = column.meaning().numbers;
  const auto truth = [&](std::size_t i) { return truths[rows.kept()[i]] == 1; };
  return factor_by(rows.size(), truth, [&](std::size_t i) { return column.field(rows.kept()[i]); });
}

std::vector<std::uint32_t> match_levels(const std::vector<std::string>& levels,
                                        const std::vector<std::string>& known) {
  std::vector<std::uint32_t> places(levels.size());
  std::iota(places.begin(), places.end(), 0);
  if (levels == known) return places;
  std::map<std::string_view, std::uint32_t> by_text;
  std::multimap<double, std::uint32_t> by_number;
  for (std::uint32_t j = 0; const std::string& level : known) {
    if (const std::optional<double> number = number_of_level(level)) by_number.emplace(*number, j);
    by_text.emplace(level, j++);
  }
  std::multiset<std::optional<double>> numbers;
  for (const std::string& level : levels) numbers.insert(number_of_level(level));
  std::ranges::transform(levels, places.begin(), [&](const std::string& level) {
    if (const auto found = by_text.find(level); found != by_text.end()) return found->second;
    const std::optional<double> number = number_of_level(level);
    const bool plain = number && by_number.count(*number) == 1 && numbers.count(number) == 1;
    return plain ? by_number.find(*number)->second : Factor::kMissing;
  });
  return places;
}

}  // namespace cuelbo::detail
