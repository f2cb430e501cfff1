#include "models/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "io/factor_builder.hpp"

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

Factor restrict_to_rows(const Factor& whole, const Rows& rows) {
  std::vector<std::uint32_t> new_code(whole.levels.size(), Factor::kMissing);
  for (const std::size_t row : rows.kept()) new_code[whole.codes[row]] = 0;
  Factor factor;
  for (std::size_t code = 0; code < new_code.size(); ++code) {
    if (new_code[code] == Factor::kMissing) continue;
    new_code[code] = static_cast<std::uint32_t>(factor.levels.size());
    factor.levels.push_back(whole.levels[code]);
  }
  factor.codes.reserve(rows.size());
  for (const std::size_t row : rows.kept()) factor.codes.push_back(new_code[whole.codes[row]]);
  return factor;
}

Factor factor_of_numbers(const std::vector<double>& values) {
  std::map<double, std::uint32_t> code_of;
  for (const double value : values) code_of.try_emplace(value);
  Factor factor;
  for (auto& [value, code] : code_of) {
    // Values that print alike, such as 0.1 + 0.2 and 0.3, are one level.
    std::string level = label_of(value);
    if (factor.levels.empty() || level != factor.levels.back())
      factor.levels.push_back(std::move(level));
    code = static_cast<std::uint32_t>(factor.levels.size() - 1);
  }
  factor.codes.reserve(values.size());
  for (const double value : values) factor.codes.push_back(code_of[value]);
  return factor;
}

}  // namespace

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows) {
  const bool forced = expression.is_call_of("factor");
  const Expression& inner = forced ? expression.operands[0] : expression;
  Variable variable{.label = label_of(expression)};
  const Column* column =
      inner.kind == Expression::Kind::column ? &table.column(inner.name) : nullptr;
  if (column != nullptr && column->text) {
    if (!(forced && column->flaw && column->flaw->similar_levels)) table.require_sound(*column);
    variable.factor = restrict_to_rows(*column->text, rows);
  } else if (forced && column != nullptr && column->spelling && !column->flaw &&
             std::ranges::any_of(column->numbers, [](double x) { return std::abs(x) >= 1e15; })) {
    variable.factor = restrict_to_rows(*column->spelling, rows);  // as numbers, these would merge
  } else if (forced) {
    variable.factor = factor_of_numbers(evaluate_numbers(inner, table, rows));
    if (column != nullptr) table.refuse(*column, find_respelled_number(*column));
  } else {
    variable.numbers = evaluate_numbers(inner, table, rows);
  }
  return variable;
}

Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows) {
  Variable variable = evaluate_variable(expression, table, rows);
  if (!variable.factor)
    variable = evaluate_variable(
        {.kind = Expression::Kind::function, .name = "factor", .operands = {expression}}, table,
        rows);
  return std::move(variable.factor.value());
}

Variable view_variable(const Expression& expression, const TableData& table, const Rows& rows) {
  if (expression.kind != Expression::Kind::column || rows.size() != table.rows ||
      table.column(expression.name).text) {
    return evaluate_variable(expression, table, rows);
  }
  const std::vector<double>& whole = table.numbers(expression.name);
  rows.require_finite(expression.name, whole);
  return {.label = label_of(expression), .column = whole};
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
    const std::vector<double>& whole = table.numbers(expression.name);
    values.reserve(rows.size());
    for (const std::size_t row : rows.kept()) values.push_back(whole[row]);
    rows.require_finite(expression.name, values);
  } else {
    values.assign(rows.size(), expression.value);
  }
  return values;
}

}  // namespace cuelbo::detail
