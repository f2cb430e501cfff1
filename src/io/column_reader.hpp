#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/cell.hpp"
#include "io/factor_builder.hpp"
#include "io/table_data.hpp"

namespace cuelbo::detail {

/// What a whole file shows about its decimal mark, which settles values such as 1,234.
struct DecimalEvidence {
  bool point = false;       ///< Some number has a mark that can only be a decimal point.
  bool comma = false;       ///< Likewise a decimal comma.
  bool semicolons = false;  ///< The separator is the one that goes with decimal commas.
};

/// Collects one column's fields and decides whether they are numbers or text.
class ColumnReader {
 public:
  /// `most_rows` sizes the storage once. With `as_text`, even numbers become levels.
  ColumnReader(std::size_t most_rows, bool as_text) : most_rows_(most_rows), as_text_(as_text) {}

  void add(std::string_view field);

  [[nodiscard]] bool has_values() const { return numeric_count_ + word_count_ > 0; }
  /// Whether this is text with some numbers in it. Their spelling was not kept, so the column must
  /// be read again as text.
  [[nodiscard]] bool needs_reading_as_text() const;
  void contribute(DecimalEvidence& evidence) const;
  /// Whether some number is written as a code is: with a leading zero, or more digits than a double
  /// has.
  [[nodiscard]] bool has_codes() const { return has_codes_; }
  [[nodiscard]] bool has_trailing_zeros() const { return has_trailing_zeros_; }

  /// Gives up its values.
  [[nodiscard]] Column finish(std::string name, const DecimalEvidence& evidence);

 private:
  struct Example {
    std::size_t row;
    std::string field;
  };
  /// The numbers written with one decimal mark.
  struct MarkUse {
    std::size_t count = 0;
    bool certain = false;  ///< In one of them the mark cannot separate thousands.
    Example first{};
  };

  [[nodiscard]] bool is_text() const;
  void note_number(const Cell& cell, std::string_view field);
  [[nodiscard]] std::optional<Flaw> numeric_flaw(const DecimalEvidence& evidence) const;

  std::size_t most_rows_;
  bool as_text_;
  std::size_t rows_ = 0;
  std::size_t numeric_count_ = 0;  ///< Unreadable numbers included.
  std::size_t word_count_ = 0;
  bool words_are_placeholders_ = true;  ///< Such as "?" or "-".
  bool has_codes_ = false;
  bool has_trailing_zeros_ = false;
  std::vector<double> numbers_;  ///< Filled from the first number on.
  FactorBuilder factor_;         ///< Filled until the first number.
  std::optional<Flaw> first_non_number_;
  MarkUse point_;
  MarkUse comma_;
};

}  // namespace cuelbo::detail
