#include "formula/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "formula/levels.hpp"

namespace cuelbo::detail {
namespace {

using Function = double (*)(double);

Function function_called(std::string_view name) {
  if (name == "log") return [](double x) { return std::log(x); };
  if (name == "log2") return [](double x) { return std::log2(x); };
  if (name == "log10") return [](double x) { return std::log10(x); };
  if (name == "log1p") return [](double x) { return std::log1p(x); };
  if (name == "exp") return [](double x) { return std::exp(x); };
  if (name == "sqrt") return [](double x) { return std::sqrt(x); };
  if (name == "abs") return [](double x) { return std::abs(x); };
  return [](double x) { return x; };  // I() and plain parentheses.
}

double apply_operator(char op, double a, double b) {
  switch (op) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    case '/':
      return a / b;
    default:
      return std::pow(a, b);
  }
}

std::vector<double> evaluate_chain(const Expression& chain, const TableData& table,
                                   const Rows& rows) {
  std::vector<double> values = evaluate_numbers(chain.operands[0], table, rows);
  for (std::size_t k = 0; k < chain.operators.size(); ++k) {
    const char op = chain.operators[k];
    const std::vector<double> right = evaluate_numbers(chain.operands[k + 1], table, rows);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double result = apply_operator(op, values[i], right[i]);
      if (!std::isfinite(result)) {
        rows.fail(label_of(chain), i,
                  fmt::format("{} {} {} is not a finite number", values[i], op, right[i]));
      }
      values[i] = result;
    }
  }
  return values;
}

std::vector<double> evaluate_function(const Expression& call, const TableData& table,
                                      const Rows& rows) {
  std::vector<double> values = evaluate_numbers(call.operands[0], table, rows);
  const Function function = function_called(call.name);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double result = function(values[i]);
    if (!std::isfinite(result)) {
      rows.fail(label_of(call), i,
                fmt::format("{}({}) is not a finite number", call.name, values[i]));
    }
    values[i] = result;
  }
  return values;
}

/// Text that stands for numbers may be meant as levels, so its refusal offers those.
void require_plain_meaning(const Column& column, const std::string& label, const TableData& table) {
  if (std::optional<Flaw> flaw = column.meaning().flaw) {
    flaw->problem += fmt::format(". For a level for each value, write factor({})", label);
    table.refuse(column, flaw);
  }
}

}  // namespace

const Column* column_of(const Expression& expression, const TableData& table) {
  return expression.kind == Expression::Kind::column ? &table.column(expression.name) : nullptr;
}

bool is_boolean(const Expression& expression, const TableData& table) {
  const Column* column = column_of(expression, table);
  return column != nullptr && column->meaning().kind == TextMeaning::Kind::booleans;
}

bool is_factor(const Expression& expression, const TableData& table) {
  const Column* column = column_of(expression, table);
  if (column == nullptr) return expression.is_call_of("factor");
  return column->text && column->meaning().kind == TextMeaning::Kind::none;
}

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows) {
  Variable variable{.label = label_of(expression)};
  if (is_factor(expression, table)) {
    variable.factor = evaluate_factor(expression, table, rows);
    return variable;
  }
  const Column* column = column_of(expression, table);
  if (column != nullptr) require_plain_meaning(*column, variable.label, table);
  variable.numbers = evaluate_numbers(expression, table, rows);
  if (is_boolean(expression, table)) variable.factor = factor_of_booleans(*column, rows);
  return variable;
}

Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows) {
  const bool forced = expression.is_call_of("factor");
  const Expression& inner = forced ? expression.operands[0] : expression;
  const Column* column = column_of(inner, table);
  if (column == nullptr) return factor_of_numbers(evaluate_numbers(inner, table, rows));
  if (column->text && !forced) table.require_sound(*column);
  return factor_of_identifiers(*column, table, rows);
}

void require_plain_numbers(const Expression& expression, const TableData& table, const Rows& rows) {
  const Column* column = column_of(expression, table);
  if (column == nullptr) return;
  require_plain_meaning(*column, label_of(expression), table);
  if (column->meaning().kind != TextMeaning::Kind::quantities) return;
  rows.fail(expression.name, 0,
            fmt::format("{0} is a number with a unit; write I({1}) for a slope on the numbers, or "
                        "factor({1}) for a level for each value",
                        in_quotes(column->field(rows.kept()[0])), label_of(expression)));
}

std::vector<double> evaluate_numbers(const Expression& expression, const TableData& table,
                                     const Rows& rows) {
  if (expression.kind == Expression::Kind::chain) return evaluate_chain(expression, table, rows);
  if (expression.kind == Expression::Kind::function || expression.kind == Expression::Kind::group) {
    return evaluate_function(expression, table, rows);
  }
  std::vector<double> values;
  if (expression.kind == Expression::Kind::sign) {
    values = evaluate_numbers(expression.operands[0], table, rows);
    if (expression.operators == "-")
      std::ranges::transform(values, values.begin(), std::negate<>());
  } else if (expression.kind == Expression::Kind::column) {
    values = rows.pick(table.numbers(expression.name));
    rows.require_finite(expression.name, values);
  } else {
    values.assign(rows.size(), expression.value);
  }
  return values;
}

}  // namespace cuelbo::detail
