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
  std::optional<Factor> factor{};  ///< Has only the levels that occur.

  [[nodiscard]] bool is_boolean() const { return factor && !numbers.empty(); }
};

/// What is inside any factor(), ordered() or relevel().
const Expression& without_levels(const Expression& expression);

/// Refuses a relevel() to a level that the fitted rows lack.
void require_reference(const Expression& expression, const Factor& factor);

/// Fixes what scale() and the bases take from these rows.
void learn_functions(Expression& expression, const TableData& table, const Rows& rows);

/// Null unless the expression is a column alone.
const Column* column_of(const Expression& expression, const TableData& table);

/// Whether it is a column of true and false.
bool is_boolean(const Expression& expression, const TableData& table);

/// Whether it has levels and no numbers.
bool is_factor(const Expression& expression, const TableData& table);

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows);

/// Refuses a predictor whose text may stand for numbers or for levels, as doses such as 5 mg do.
void require_plain_numbers(const Expression& expression, const TableData& table, const Rows& rows);

/// Takes numbers and dates as levels too.
Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows);

/// Throws InputError for text that stands for no numbers, or at the first step whose result is not
/// finite.
std::vector<double> evaluate_numbers(const Expression& expression, const TableData& table,
                                     const Rows& rows);

}  // namespace cuelbo::detail
