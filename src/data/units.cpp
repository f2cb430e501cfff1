#include "data/units.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::string_view kNumberCharacters = "0123456789.,+-";
constexpr std::size_t kLongestUnit = 16;

constexpr auto kCurrencies = std::to_array<std::string_view>(
    {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "SEK", "NOK",
     "DKK", "US$", "R$",  "C$",  "A$",  "kr",  "Rs",  "₹",   "₩",   "₽",   "₺"});

/// A single capital is likelier a class or a row of seats, so those units match as they are.
bool is_common_unit(std::string_view unit) {
  constexpr std::string_view kUnits =
      " kg g mg ug µg μg mcg ng lb lbs oz t km m cm mm um µm μm nm mi ft in l ml dl cc ms s sec "
      "min "
      "h hr hrs d day days wk week weeks mo month months y yr yrs year years hz khz mhz ghz kw kwh "
      "mv kpa hpa psi mmhg kb mb gb mph kph bpm ppm kcal k ° °c °f ";
  const std::string key = unit.size() == 1 ? std::string(unit) : lower_ascii(unit);
  return kUnits.find(' ' + key + ' ') != std::string_view::npos;
}

/// Such as kg, m/s2 or fl oz, and not the rest of a range, a code or a sentence.
bool could_be_unit(std::string_view unit) {
  if (unit.empty() || unit.size() > kLongestUnit || std::ranges::count(unit, ' ') > 1) return false;
  if (unit.ends_with('2') || unit.ends_with('3')) unit.remove_suffix(1);
  return !unit.empty() && std::ranges::none_of(unit, is_digit) &&
         std::string_view("+-_(:").find(unit[0]) == std::string_view::npos;
}

}  // namespace

std::optional<Quantity> read_quantity(std::string_view text) {
  const auto* currency = std::ranges::find_if(
      kCurrencies, [&](std::string_view start) { return text.starts_with(start); });
  Quantity quantity;
  if (currency != kCurrencies.end()) {
    quantity = {
        .number = read_cell(trim(text.substr(currency->size()))), .unit = *currency, .plain = true};
  } else {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kNumberCharacters));
    const std::string_view unit = trim(text.substr(digits.size()));
    if (digits.empty() || !is_digit(digits.back()) || !could_be_unit(unit)) return std::nullopt;
    quantity = {.number = read_cell(digits), .unit = unit};
    quantity.plain = digits.size() + unit.size() < text.size() || is_common_unit(unit) ||
                     quantity.number.decimal_mark != 0;
  }
  const Cell::Kind kind = quantity.number.kind;
  if (kind == Cell::Kind::word || kind == Cell::Kind::missing) return std::nullopt;
  return quantity;
}

}  // namespace cuelbo::detail
