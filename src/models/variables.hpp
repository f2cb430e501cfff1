#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/table_data.hpp"
#include "models/expression.hpp"
#include "models/rows.hpp"

namespace cuelbo::detail {

/// The value of an expression in each row in use: finite numbers, or a factor.
struct Variable {
  std::string label;
  std::vector<double> numbers{};
  std::optional<Factor> factor{};    ///< Has only the levels that occur.
  std::span<const double> column{};  ///< A table's own numbers, in place of a copy.

  [[nodiscard]] std::span<const double> values() const { return column.empty() ? numbers : column; }
};

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// The same, but a whole column is not copied, so the table must outlive the result.
Variable view_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// Takes numbers as levels too.
Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows);

/// Throws InputError for a text column, or at the first step whose result is not finite.
std::vector<double> evaluate_numbers(const Expression& expression, const TableData& table,
                                     const Rows& rows);

}  // namespace cuelbo::detail
