// Reads named options into the members of the C++ API's option structs.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>
#include <type_traits>

#include "c_api/options.hpp"
#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::c_api {

/// The names that a function reads are its options, so no separate list of them can go stale.
class OptionReader {
 public:
  explicit OptionReader(const cuelbo_options* options) : options_(options) {}

  template <class T>
  std::optional<T> find(std::string_view name) {
    const OptionValue* value = look_up(name);
    return value ? std::optional<T>(convert<T>(name, *value)) : std::nullopt;
  }

  /// Leaves `member` at its default if the option is not set.
  template <class T>
  void read(std::string_view name, T& member) {
    if (auto value = find<T>(name)) member = *std::move(value);
  }

  template <class T>
  void read(std::string_view name, std::optional<T>& member) {
    if (auto value = find<T>(name)) member = std::move(value);
  }

  /// Takes one value, an array, or a text with commas.
  template <class T>
  void read_list(std::string_view name, std::vector<T>& member) {
    const OptionValue* value = look_up(name);
    if (value == nullptr) return;
    member.clear();
    for (const OptionValue& item : items(*value)) member.push_back(convert<T>(name, item));
  }

  /// Refuses any option that is set but was not read.
  void finish() const;

 private:
  const OptionValue* look_up(std::string_view name);
  static std::vector<OptionValue> items(const OptionValue& list);
  /// Numbers go through their shortest exact text, so one parser checks them however they were set.
  static std::optional<std::string> as_text(const OptionValue& value);
  [[noreturn]] static void refuse(std::string_view name, std::string_view needed,
                                  const OptionValue& value);

  template <class T>
  static std::string description() {
    if constexpr (std::same_as<T, bool>)
      return "1, 0, true or false";
    else if constexpr (std::integral<T>)
      return fmt::format("a whole number from {} to {}", std::numeric_limits<T>::min(),
                         std::numeric_limits<T>::max());
    else if constexpr (std::same_as<T, double>)
      return "a number";
    else if constexpr (std::is_enum_v<T> || std::same_as<T, std::string>)
      return "a text";
    else
      return "set with the function for its type";
  }

  template <class T>
  static std::optional<T> from_text(const std::string& text) {
    if constexpr (std::same_as<T, bool>) {
      if (text == "1" || text == "true") return true;
      if (text == "0" || text == "false") return false;
    } else if constexpr (std::is_enum_v<T>) {
      T choice{};
      parse(text, choice);
      return choice;
    } else {
      T number{};
      const char* end = text.data() + text.size();
      const auto [stop, error] = std::from_chars(text.data(), end, number);
      if (error == std::errc() && stop == end) return number;
    }
    return std::nullopt;
  }

  template <class T>
  static T convert(std::string_view name, const OptionValue& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      if (const auto text = as_text(value)) {
        if (const auto parsed = from_text<T>(*text)) return *parsed;
      }
    } else if (const T* held = std::get_if<T>(&value)) {
      return *held;
    }
    refuse(name, description<T>(), value);
  }

  const cuelbo_options* options_;
  std::vector<std::string_view> known_;
};

/// "memory": host or device.
Memory read_memory(OptionReader& reader);

}  // namespace cuelbo::c_api
