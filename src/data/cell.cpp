#include "data/cell.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <system_error>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr auto kMissingMarkers = std::to_array<std::string_view>(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"});

constexpr std::string_view kMinusSign = "\u2212";

// What spreadsheets put in and around numbers. The escapes are no-break spaces.
constexpr auto kDecorations = std::to_array<std::string_view>(
    {".", ",", " ", "'", "%", "$", "€", "£", "¥", "\u00A0", "\u202F", kMinusSign});

bool could_separate_thousands(std::string_view digits, std::size_t mark) {
  return digits.size() == mark + 4 && mark >= 1 && mark <= 3 && digits.front() != '0' &&
         std::ranges::all_of(digits.substr(mark + 1), is_digit);
}

bool is_decorated_number(std::string_view text) {
  if (std::ranges::none_of(text, is_digit)) return false;
  // As accounts write a loss.
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (text.ends_with('-')) text.remove_suffix(1);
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

/// Needs all of the text to be the number.
std::errc read_number(std::string_view text, double& value) {
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole =
      stop == text.data() + text.size() && !text.starts_with('-') && !std::isnan(value);
  return whole ? error : std::errc::invalid_argument;
}

/// Such as 1.0D+03 or 1d-3. With neither a point nor a sign, as in 1D3, it is likelier a code.
Cell read_fortran_number(std::string_view field) {
  const std::size_t letter = field.find_first_not_of("+-.0123456789");
  const bool has_exponent = letter < field.size() - 1 && (field[letter] | ' ') == 'd' &&
                            field.find_first_of("dD", letter + 1) == std::string_view::npos &&
                            field.find_first_of(".+-") != std::string_view::npos;
  if (!has_exponent) return {};
  Cell cell = read_cell(std::string(field).replace(letter, 1, "e"));
  cell.code = false;
  cell.fortran = true;
  return cell;
}

}  // namespace

Cell read_cell(std::string_view field) {
  if (field.empty()) return {};
  // Signs are as good as random, so they are handled without branches.
  const int negative = static_cast<int>(field.front() == '-');
  const std::string_view digits =
      field.substr(static_cast<std::size_t>(negative | static_cast<int>(field.front() == '+')));
  std::size_t mark = 0;
  while (mark < digits.size() && is_digit(digits[mark])) ++mark;
  const bool marked = mark < digits.size() && (digits[mark] == '.' || digits[mark] == ',');

  double value = 0;
  const std::errc error = marked && digits[mark] == ','
                              ? read_number(std::string(digits).replace(mark, 1, "."), value)
                              : read_number(digits, value);
  if (error == std::errc()) {
    constexpr std::size_t kExactDigits = 15;
    const bool padded = marked && digits.back() == '0' && digits.size() <= kExactDigits + 1 &&
                        std::ranges::all_of(digits.substr(mark + 1), is_digit);
    const bool bare_exponent = !marked && mark + 1 < digits.size() && is_digit(digits[mark + 1]);
    return {.kind = Cell::Kind::number,
            .value = value * (1 - 2 * negative),
            .decimal_mark = marked ? digits[mark] : '\0',
            .ambiguous = marked && could_separate_thousands(digits, mark),
            .decimals = static_cast<std::uint8_t>(padded ? digits.size() - mark - 1 : 0),
            .code = (mark > 1 && field.front() == '0') || bare_exponent ||
                    (mark > kExactDigits && mark == field.size())};
  }
  if (error == std::errc::result_out_of_range) return {.kind = Cell::Kind::unreadable_number};
  if (field.starts_with(kMinusSign))
    return read_cell("-" + std::string(field.substr(kMinusSign.size())));
  if (std::ranges::find(kMissingMarkers, field) != kMissingMarkers.end()) return {};
  if (const Cell cell = read_fortran_number(field); cell.kind == Cell::Kind::number) return cell;
  return {.kind = is_decorated_number(digits) ? Cell::Kind::unreadable_number : Cell::Kind::word};
}

}  // namespace cuelbo::detail
