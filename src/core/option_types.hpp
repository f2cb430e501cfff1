// How a member of each C++ type is read from an OptionValue, written and checked.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <concepts>
#include <filesystem>

#include "base/require.hpp"
#include "base/text.hpp"
#include "core/choices.hpp"
#include "core/option_value.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail::option_types {

template <class T>
constexpr ValueKind kKind = std::same_as<T, bool>                    ? ValueKind::flag
                            : std::integral<T>                       ? ValueKind::count
                            : std::same_as<T, double>                ? ValueKind::number
                            : std::is_enum_v<T>                      ? ValueKind::choice
                            : std::same_as<T, std::string>           ? ValueKind::text
                            : std::same_as<T, ModelPrior>            ? ValueKind::text
                            : std::same_as<T, std::filesystem::path> ? ValueKind::path
                            : std::same_as<T, Table>                 ? ValueKind::table
                            : std::same_as<T, Approximation>         ? ValueKind::approximation
                                                                     : ValueKind::object;

[[noreturn]] void refuse(const OptionValue& given, ValueKind needed, bool is_signed = true);
/// The text of a number too, if that is what is `needed`.
const std::string& text_of(const OptionValue& given, ValueKind needed);
/// Splits text at the commas that are not within backticks.
std::vector<OptionValue> items_of(const OptionValue& list);

template <class T>
T read_one(const OptionValue& given) {
  constexpr ValueKind kind = kKind<T>;
  if constexpr (kind == ValueKind::flag) {
    const std::string word = lower_ascii(text_of(given, kind));
    if (word != "1" && word != "true" && word != "0" && word != "false") refuse(given, kind);
    return word == "1" || word == "true";
  } else if constexpr (std::is_arithmetic_v<T>) {
    // CLI11's own conversions would take 010 as octal and wrap -1 around.
    const std::string& text = text_of(given, kind);
    T number{};
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc::result_out_of_range) throw InputError(text + " is out of range");
    if (error != std::errc() || stop != text.data() + text.size())
      refuse(given, kind, std::is_signed_v<T>);
    return number;
  } else if constexpr (requires(T choice) { parse("", choice); }) {
    T choice{};
    parse(text_of(given, kind), choice);
    return choice;
  } else if constexpr (kind == ValueKind::text || kind == ValueKind::path) {
    return text_of(given, kind);
  } else {
    if (const T* held = std::get_if<T>(&given)) return *held;
    refuse(given, kind);
  }
}

/// A member holds one value, perhaps one, or a list.
template <class T>
struct Shape {
  using Item = T;
  static std::span<const T> items(const T& member) { return {&member, 1}; }
  static T read(const OptionValue& given) { return read_one<T>(given); }
};

template <class T>
struct Shape<std::optional<T>> : Shape<T> {
  static std::span<const T> items(const std::optional<T>& member) {
    return member ? Shape<T>::items(*member) : std::span<const T>();
  }
};

template <class T>
struct Shape<std::vector<T>> {
  using Item = T;
  static std::span<const T> items(const std::vector<T>& member) { return member; }
  static std::vector<T> read(const OptionValue& given) {
    if constexpr (std::same_as<T, double>) {
      if (const auto* numbers = std::get_if<std::vector<double>>(&given)) return *numbers;
    }
    std::vector<T> values;
    for (const OptionValue& item : items_of(given)) values.push_back(read_one<T>(item));
    return values;
  }
};

template <class M, class Item = typename Shape<M>::Item>
std::string write(const void* member) {
  std::string text;
  for ([[maybe_unused]] const Item& item : Shape<M>::items(*static_cast<const M*>(member))) {
    if (!text.empty()) text += ',';
    if constexpr (std::is_enum_v<Item>) {
      text += name(item);
    } else if constexpr (std::is_arithmetic_v<Item>) {
      text += fmt::to_string(item);
    } else if constexpr (std::convertible_to<Item, std::string>) {
      text += std::string(item);
    } else {
      text += "set";
    }
  }
  return text;
}

template <class M, class Item = typename Shape<M>::Item>
void check(std::string_view name, const void* member, OptionRange range, bool allows_zero) {
  if constexpr (kKind<Item> == ValueKind::count || kKind<Item> == ValueKind::number) {
    for (const Item item : Shape<M>::items(*static_cast<const M*>(member))) {
      if (item != 0 || !allows_zero)
        require_between(name, item, static_cast<Item>(range.low), static_cast<Item>(range.high));
    }
  }
}

template <class T>
constexpr std::span<const std::string_view> choices_of() {
  if constexpr (std::is_enum_v<T>) return kChoices<T>.names;
  return {};
}

template <class M, class Item = typename Shape<M>::Item>
inline constexpr Member::Type kType{
    .kind = kKind<Item>,
    .is_list = std::same_as<M, std::vector<Item>>,
    .is_optional = std::same_as<M, std::optional<Item>>,
    .choices = choices_of<Item>(),
    .read = [](const OptionValue& given,
               void* to) { *static_cast<M*>(to) = Shape<M>::read(given); },
    .write = write<M>,
    .check = check<M>};

}  // namespace cuelbo::detail::option_types

namespace cuelbo::detail {

template <class M>
Member member_at(M* address) {
  return {.address = static_cast<void*>(address), .type = &option_types::kType<M>};
}

}  // namespace cuelbo::detail
