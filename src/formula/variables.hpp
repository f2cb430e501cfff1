#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table_data.hpp"
#include "formula/expression.hpp"
#include "formula/rows.hpp"

namespace cuelbo::detail {

/// The value of an expression in each row in use: finite numbers, or a factor. A boolean has both:
/// it is 0 or 1, and its levels name what is true.
struct Variable {
  std::string label;
  std::vector<double> numbers{};
  std::optional<Factor> factor{};    ///< Has only the levels that occur.
  std::span<const double> column{};  ///< A table's own numbers, in place of a copy.

  [[nodiscard]] std::span<const double> values() const { return column.empty() ? numbers : column; }
  [[nodiscard]] bool is_boolean() const { return factor && !numbers.empty(); }
};

/// Whether it has levels and no numbers.
bool is_factor(const Expression& expression, const TableData& table);

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// The same for a predictor. A whole column is not copied, so the table must outlive the result.
/// Numbers with a unit are refused, as doses such as 5 mg are as often meant as levels.
Variable view_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// Takes numbers and dates as levels too.
Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows);

/// Throws InputError for text that stands for no numbers, or at the first step whose result is not
/// finite.
std::vector<double> evaluate_numbers(const Expression& expression, const TableData& table,
                                     const Rows& rows);

}  // namespace cuelbo::detail
