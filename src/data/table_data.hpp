#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/column_names.hpp"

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
};

/// The numbers that a column's text stands for.
struct TextMeaning {
  enum class Kind : std::uint8_t {
    none,          ///< Its values are plain numbers, or levels.
    booleans,      ///< 0 and 1.
    dates,         ///< Days since 1970, with the time of day as a fraction.
    times_of_day,  ///< Days since midnight.
    quantities,    ///< Numbers with a unit.
  };

  Kind kind = Kind::none;
  std::vector<double> numbers{};  ///< For each row, NaN where missing. Empty if there is a flaw.
  std::optional<Flaw> flaw{};
  /// What `numbers` might be, if the flaw is that the dates can be read in several ways.
  std::vector<std::vector<double>> guesses{};

  [[nodiscard]] bool is_time() const { return kind == Kind::dates || kind == Kind::times_of_day; }
};

struct Column {
  struct LazyMeaning {
    std::once_flag once;
    TextMeaning value;
  };

  std::string name;
  std::vector<double> numbers{};  ///< NaN where missing. Empty in a text column.
  std::optional<Factor> text{};
  /// Whether the user listed the text's levels, which are then levels whatever they look like.
  bool listed = false;
  std::optional<Flaw> flaw{};
  /// As the file has it, if numbers cannot say that: 31.12.1999 or 007.
  std::optional<Factor> spelling{};
  /// Each row's Cell::decimals. Empty if they are all zero.
  std::vector<std::uint8_t> decimals{};
  /// The text by which checkpoints know the column, if that is not `text`: with Stata's '.' as a
  /// level, or 1.0D+03 as a word.
  std::optional<Factor> hashed_as{};
  std::shared_ptr<LazyMeaning> lazy_meaning = std::make_shared<LazyMeaning>();

  [[nodiscard]] std::size_t size() const { return text ? text->codes.size() : numbers.size(); }
  [[nodiscard]] const std::optional<Factor>& written() const { return text ? text : spelling; }
  [[nodiscard]] bool is_missing(std::size_t row) const {
    const std::optional<Factor>& own = written();
    return own ? own->codes[row] == Factor::kMissing : std::isnan(numbers[row]);
  }
  /// A row's value as it was written, as far as that is known. Empty where it is missing.
  [[nodiscard]] std::string field(std::size_t row) const;
  /// Differs between two spellings of one number.
  [[nodiscard]] std::uint32_t spelling_code(std::size_t row) const {
    return spelling ? spelling->codes[row] : decimals.empty() ? 0 : decimals[row];
  }
  /// Worked out on first use, so that a column that no model uses costs nothing.
  [[nodiscard]] const TextMeaning& meaning() const;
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
  ColumnNames names;
  std::shared_ptr<const Origin> origin;  ///< Null for a table built in memory.
  /// Null unless they are text. No formula sees them, but their dates order a series.
  std::shared_ptr<const Column> row_names{};

  /// Throws InputError if the name is empty or taken, or the length differs from the others'.
  void append(Column column);
  void name_rows(Column column);

  /// The column that the name matches, as ColumnNames::find has it, or null.
  [[nodiscard]] const Column* find(std::string_view name) const;
  /// Throws InputError, with a suggestion, if there is no such column.
  [[nodiscard]] const Column& column(std::string_view name) const;

  /// The columns that a fitted model's names match. Throws InputError if two match the same one.
  [[nodiscard]] std::set<const Column*> distinct_columns(std::span<const std::string> wanted) const;

  /// The numbers that a column holds or stands for, NaN where missing. Throws InputError unless
  /// they are sound.
  [[nodiscard]] const std::vector<double>& numbers(std::string_view name) const;

  /// Throws this flaw of a column, if there is one, as an InputError.
  void refuse(const Column& column, const std::optional<Flaw>& flaw) const;
  void require_sound(const Column& column) const { refuse(column, column.flaw); }

  /// A zero-based row as messages give it: "row 3" or "row 3 (line 4 of pima.csv)".
  [[nodiscard]] std::string locate(std::size_t row) const;
};

}  // namespace cuelbo::detail
