#include "io/cell.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <system_error>

#include "io/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr auto kMissingMarkers = std::to_array<std::string_view>(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"});

// What spreadsheets put in and around numbers. The escapes are no-break spaces and a minus sign.
constexpr auto kDecorations = std::to_array<std::string_view>(
    {".", ",", " ", "'", "%", "$", "€", "£", "¥", "\u00A0", "\u202F", "\u2212"});

bool could_separate_thousands(std::string_view digits, std::size_t mark) {
  return mark >= 1 && mark <= 3 && digits.front() != '0' && digits.size() == mark + 4 &&
         std::ranges::all_of(digits.substr(mark + 1), is_digit);
}

bool is_decorated_number(std::string_view text) {
  if (std::ranges::none_of(text, is_digit)) return false;
  while (!text.empty()) {
    if (is_digit(text.front())) {
      text.remove_prefix(1);
      continue;
    }
    const auto* decoration = std::ranges::find_if(
        kDecorations, [&](std::string_view start) { return text.starts_with(start); });
    if (decoration == kDecorations.end()) return false;
    text.remove_prefix(decoration->size());
  }
  return true;
}

}  // namespace

Cell read_cell(std::string_view field) {
  if (field.empty()) return {};
  const bool negative = field.front() == '-';
  const std::string_view digits = field.substr(negative || field.front() == '+' ? 1 : 0);
  const auto mark = static_cast<std::size_t>(
      std::ranges::find_if_not(digits, [](char c) { return is_digit(c); }) - digits.begin());

  Cell cell{.kind = Cell::Kind::number};
  if (mark < digits.size() && (digits[mark] == '.' || digits[mark] == ',')) {
    cell.decimal_mark = digits[mark];
    cell.ambiguous = could_separate_thousands(digits, mark);
  }
  std::string with_point;
  std::string_view number = digits;
  if (cell.decimal_mark == ',') {
    with_point = digits;
    with_point[mark] = '.';
    number = with_point;
  }

  const auto [stop, error] =
      std::from_chars(number.data(), number.data() + number.size(), cell.value);
  if (stop == number.data() + number.size() && !number.starts_with('-') &&
      !std::isnan(cell.value)) {
    if (negative) cell.value = -cell.value;
    if (error == std::errc()) return cell;
    if (error == std::errc::result_out_of_range) return {.kind = Cell::Kind::unreadable_number};
  }
  if (std::ranges::find(kMissingMarkers, field) != kMissingMarkers.end()) return {};
  return {.kind = is_decorated_number(digits) ? Cell::Kind::unreadable_number : Cell::Kind::word};
}

}  // namespace cuelbo::detail
