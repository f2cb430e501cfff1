// An option's value: as a front end gives it, and as a member of a struct holds it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/table.hpp"

namespace cuelbo::detail {

/// A number as its shortest exact text, so that one parser checks it however it was given.
struct Numeral {
  std::string text;
};

/// Text can stand for a flag, a number, a choice, a list with commas, or the file of a table.
using OptionValue =
    std::variant<std::string, Numeral, std::vector<std::string>, std::vector<double>, Approximation,
                 Table, void*, Allocator, decltype(ContextOptions::progress)>;

/// Both ends are allowed.
struct OptionRange {
  double low = 0;
  double high = 0;
};

enum class ValueKind { flag, count, number, text, path, choice, table, approximation, object };

/// A member of an options struct, whatever its type. option_types.hpp makes them.
struct Member {
  struct Type {
    ValueKind kind;  ///< Of the value, or of each item of a list.
    bool is_list;
    bool is_optional;
    std::span<const std::string_view> choices;
    void (*read)(const OptionValue& given, void* member);
    /// As the command line would have it. Empty if it is unset.
    std::string (*write)(const void* member);
    void (*check)(std::string_view name, const void* member, OptionRange range, bool allows_zero);
  };

  void* address;
  const Type* type;

  void read(const OptionValue& given) const { type->read(given, address); }
  [[nodiscard]] std::string text() const { return type->write(address); }
};

}  // namespace cuelbo::detail
