#include "core/option_types.hpp"

#include <array>
#include <utility>

namespace cuelbo::detail::option_types {

void refuse(const OptionValue& given, ValueKind needed, bool is_signed) {
  constexpr std::array kNeeded{"true or false", "a whole number",   "a number",
                               "text",          "a file's name",    "the name of a choice",
                               "a table",       "an approximation", "from its own setter"};
  const auto* text = std::get_if<std::string>(&given);
  const auto* number = std::get_if<Numeral>(&given);
  throw InputError(fmt::format(
      "{} is not {}{}",
      text != nullptr ? in_quotes(*text) : (number != nullptr ? number->text : "this value"),
      kNeeded.at(static_cast<std::size_t>(needed)), is_signed ? "" : " of 0 or more"));
}

const std::string& text_of(const OptionValue& given, ValueKind needed) {
  if (const auto* text = std::get_if<std::string>(&given)) return *text;
  const auto* number = std::get_if<Numeral>(&given);
  if (number == nullptr || needed > ValueKind::number) refuse(given, needed);
  return number->text;
}

std::vector<OptionValue> items_of(const OptionValue& list) {
  std::vector<OptionValue> items;
  if (const auto* texts = std::get_if<std::vector<std::string>>(&list)) {
    items.assign(texts->begin(), texts->end());
  } else if (const auto* numbers = std::get_if<std::vector<double>>(&list)) {
    for (const double number : *numbers) items.emplace_back(Numeral{fmt::to_string(number)});
  } else if (const auto* text = std::get_if<std::string>(&list); text == nullptr) {
    items.push_back(list);
  } else if (!text->empty()) {
    std::string item;
    bool quoted = false;
    for (const char c : *text + ',') {
      quoted = quoted != (c == '`');
      if (c == ',' && !quoted) {
        items.emplace_back(std::string(trim(std::exchange(item, {}))));
      } else {
        item += c;
      }
    }
    if (quoted) throw InputError("a backtick is not closed");
  }
  return items;
}

}  // namespace cuelbo::detail::option_types
