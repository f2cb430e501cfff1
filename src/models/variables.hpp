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
  std::optional<Factor> factor{};  ///< Has only the levels that occur.
};

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// Throws InputError for a text column, or at the first step whose result is not finite.
std::vector<double> evaluate_numbers(const Expression& expression, const TableData& table,
                                     const Rows& rows);

}  // namespace cuelbo::detail
