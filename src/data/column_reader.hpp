#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/cell.hpp"
#include "data/factor_builder.hpp"
#include "data/table_data.hpp"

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
  enum class Mode : std::uint8_t {
    detect,
    text,      ///< Even numbers become levels.
    verbatim,  ///< So does Stata's '.'.
  };

  /// `most_rows` sizes the storage once.
  explicit ColumnReader(Mode mode, std::size_t most_rows = 0)
      : mode_(mode), most_rows_(most_rows) {}

  void add(std::string_view field);

  [[nodiscard]] bool has_values() const { return numeric_count_ + word_count_ > 0; }
  [[nodiscard]] bool has_only_words() const { return word_count_ > 0 && numeric_count_ == 0; }
  /// Whether this is text with some numbers in it. Their spelling was not kept, so the column must
  /// be read again as text.
  [[nodiscard]] bool needs_reading_as_text() const;
  void contribute(DecimalEvidence& evidence) const;
  /// Whether its finished numbers cannot say how they were written.
  [[nodiscard]] bool needs_spelling(const Column& finished) const {
    return !finished.text && (finished.flaw || has_codes_);
  }
  /// Whether most of its values are numbers such as 1.0D+03.
  [[nodiscard]] bool is_fortran() const {
    return !is_text() && fortran_count_ > 0 && 2 * fortran_count_ + word_count_ > numeric_count_;
  }

  /// Gives up its values.
  [[nodiscard]] Column finish(std::string name, const DecimalEvidence& evidence = {});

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

  Mode mode_;
  std::size_t most_rows_;
  std::size_t rows_ = 0;
  std::size_t numeric_count_ = 0;  ///< Unreadable numbers included.
  std::size_t word_count_ = 0;     ///< Stata's '.' included.
  std::size_t fortran_count_ = 0;
  bool words_are_placeholders_ = true;  ///< Such as "?" or "-".
  bool has_codes_ = false;
  std::vector<double> numbers_;  ///< Filled from the first number on.
  std::vector<std::uint8_t> decimals_;
  FactorBuilder factor_;  ///< Filled until the first number.
  std::optional<Flaw> first_non_number_;
  MarkUse point_;
  MarkUse comma_;
};

}  // namespace cuelbo::detail
