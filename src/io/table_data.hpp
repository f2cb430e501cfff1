#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

/// Text values as indices into a list of the distinct ones.
struct Factor {
  static constexpr std::uint32_t kMissing = std::numeric_limits<std::uint32_t>::max();

  std::vector<std::uint32_t> codes;
  std::vector<std::string> levels;  ///< The reference level first.

  /// Empty where it is missing.
  [[nodiscard]] std::string_view at(std::size_t row) const {
    return codes[row] == kMissing ? std::string_view() : levels[codes[row]];
  }
  /// The number of rows at each level.
  [[nodiscard]] std::vector<std::size_t> counts() const;
};

/// Why a column of a file cannot be trusted. It becomes an error only if the column is used.
struct Flaw {
  std::size_t row = 0;
  std::string problem;  ///< Names the value and the fix.
  /// The levels may be misspellings of each other, which factor(x) in a formula denies.
  bool similar_levels = false;
};

struct Column {
  std::string name;
  std::vector<double> numbers{};  ///< NaN where missing. Empty in a text column.
  std::optional<Factor> text{};
  std::optional<Flaw> flaw{};
  /// As the file has it, if numbers cannot say that: 31.12.1999, 007, or the month 1990.10.
  std::optional<Factor> spelling{};

  [[nodiscard]] std::size_t size() const { return text ? text->codes.size() : numbers.size(); }
  [[nodiscard]] bool is_missing(std::size_t row) const {
    return text ? text->codes[row] == Factor::kMissing : std::isnan(numbers[row]);
  }
};

/// Where the rows of a table were in its file.
struct Origin {
  std::string file;
  /// The line of each row that is not on the line after its predecessor, and of the first.
  std::map<std::size_t, std::size_t> line_of_row{};
  bool whole = true;            ///< Or only a part of the file,
  std::size_t rows_before = 0;  ///< which follows this many rows.
};

struct TableData {
  std::size_t rows = 0;
  std::vector<std::shared_ptr<const Column>> columns;
  std::map<std::string, std::size_t, std::less<>> position_of_name;
  std::shared_ptr<const Origin> origin;  ///< Null for a table built in memory.

  /// Throws InputError if the name is empty or taken, or the length differs from the others'.
  void append(Column column);

  /// Throws InputError, with a suggestion, if there is no such column.
  [[nodiscard]] const Column& column(std::string_view name) const;

  /// The values of a column, NaN where missing. Throws InputError unless it is soundly numeric.
  [[nodiscard]] const std::vector<double>& numbers(std::string_view name) const;

  /// Throws this flaw of a column, if there is one, as an InputError.
  void refuse(const Column& column, const std::optional<Flaw>& flaw) const;
  void require_sound(const Column& column) const { refuse(column, column.flaw); }

  /// A zero-based row as messages give it: "row 3" or "row 3 (line 4 of pima.csv)".
  [[nodiscard]] std::string locate(std::size_t row) const;
};

}  // namespace cuelbo::detail
