#include "data/column_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
/// How Stata and SAS write a missing value.
constexpr std::string_view kStataMissing = ".";

/// Beside a comma, the full stop is one of a text's tokens.
bool has_stata_missing(const Factor& factor) {
  const auto has = [&](std::string_view level) {
    return std::ranges::find(factor.levels, level) != factor.levels.end();
  };
  return has(kStataMissing) && !has(",");
}

Factor without_stata_missing(const Factor& factor) {
  FactorBuilder builder;
  for (std::size_t row = 0; row < factor.codes.size(); ++row)
    builder.add(factor.at(row) == kStataMissing ? std::string_view() : factor.at(row));
  return std::move(builder).finish();
}

std::string why_not_a_number(Cell::Kind kind, std::string_view field) {
  return in_quotes(field) +
         (kind == Cell::Kind::word
              ? " is not a number, unlike the rest of the column; correct it, or write NA if it "
                "is missing"
              : " cannot be read as a number; write it without thousands separators or symbols, "
                "and within the range of a double");
}

}  // namespace

void ColumnReader::add(std::string_view field) {
  const Cell cell = read_cell(field);
  if (cell.kind == Cell::Kind::number) {
    note_number(cell, field);
  } else if (cell.kind != Cell::Kind::missing) {
    if (!first_non_number_ && field != kStataMissing) {
      first_non_number_ = Flaw{.row = rows_, .problem = why_not_a_number(cell.kind, field)};
    }
    ++(cell.kind == Cell::Kind::word ? word_count_ : numeric_count_);
    if (cell.kind == Cell::Kind::word && words_are_placeholders_) {
      words_are_placeholders_ = field.find_first_not_of("?.-*_") == std::string_view::npos;
    }
  }

  if (mode_ != Mode::detect || numeric_count_ == 0) {
    factor_.add(cell.kind == Cell::Kind::missing ? std::string_view() : field);
  } else {
    if (numbers_.empty()) {
      numbers_.reserve(most_rows_);
      numbers_.assign(rows_, kMissing);
      decimals_.reserve(most_rows_);
      decimals_.resize(rows_);
    }
    numbers_.push_back(cell.kind == Cell::Kind::number ? cell.value : kMissing);
    decimals_.push_back(cell.decimals);
  }
  ++rows_;
}

void ColumnReader::note_number(const Cell& cell, std::string_view field) {
  ++numeric_count_;
  has_codes_ |= cell.code;
  fortran_count_ += cell.fortran ? 1 : 0;
  if (cell.decimal_mark == 0) return;
  MarkUse& use = cell.decimal_mark == '.' ? point_ : comma_;
  if (use.count++ == 0) use.first = {.row = rows_, .field = std::string(field)};
  use.certain = use.certain || !cell.ambiguous;
}

bool ColumnReader::is_text() const {
  if (mode_ != Mode::detect) return true;
  return word_count_ > numeric_count_ && (numeric_count_ == 0 || !words_are_placeholders_);
}

bool ColumnReader::needs_reading_as_text() const {
  return mode_ == Mode::detect && is_text() && numeric_count_ > 0;
}

void ColumnReader::contribute(DecimalEvidence& evidence) const {
  if (is_text()) return;
  evidence.point = evidence.point || point_.certain;
  evidence.comma = evidence.comma || comma_.certain;
}

std::optional<Flaw> ColumnReader::numeric_flaw(const DecimalEvidence& evidence) const {
  if (first_non_number_) return first_non_number_;
  if (point_.count > 0 && comma_.count > 0) {
    const bool commas_are_rarer = comma_.count <= point_.count;
    const Example& rare = commas_are_rarer ? comma_.first : point_.first;
    const Example& common = commas_are_rarer ? point_.first : comma_.first;
    return Flaw{.row = rare.row,
                .problem = fmt::format("{} and {} have different marks; use one decimal mark and "
                                       "no thousands separators",
                                       in_quotes(rare.field), in_quotes(common.field))};
  }

  const bool has_commas = comma_.count > 0;
  const MarkUse& use = has_commas ? comma_ : point_;
  const bool file_agrees = has_commas ? evidence.comma && !evidence.point
                                      : !evidence.comma && (evidence.point || !evidence.semicolons);
  if (use.count == 0 || use.certain || file_agrees) return std::nullopt;
  return Flaw{.row = use.first.row,
              .problem = fmt::format("in {} the {} may mark decimals or thousands; remove it if it "
                                     "marks thousands, or else write {}",
                                     in_quotes(use.first.field), has_commas ? "comma" : "point",
                                     in_quotes(use.first.field + "0"))};
}

Column ColumnReader::finish(std::string name, const DecimalEvidence& evidence) {
  Column column{.name = std::move(name)};
  if (is_text()) {
    Factor factor = std::move(factor_).finish();
    if (mode_ != Mode::verbatim && has_stata_missing(factor))
      column.hashed_as = std::exchange(factor, without_stata_missing(factor));
    column.flaw = find_similar_levels(factor);
    column.text = std::move(factor);
  } else {
    column.flaw = numeric_flaw(evidence);
    column.numbers = std::move(numbers_);
    column.numbers.resize(rows_, kMissing);
    if (std::ranges::any_of(decimals_, std::identity())) column.decimals = std::move(decimals_);
  }
  return column;
}

}  // namespace cuelbo::detail
