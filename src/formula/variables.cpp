#include "formula/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/bases.hpp"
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
  if (is_basis(call))
    throw InputError(label_of(call) + " has several columns, and one is needed here");
  if (learns(call)) {
    Expression own = call;
    if (own.learned.empty()) own.learned = learn_basis(call, values);
    values = flatten(evaluate_basis(own, values));
    rows.require_finite(label_of(call), values);
    return values;
  }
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

std::vector<std::string> listed_levels(const Expression& call) {
  std::vector<std::string> levels;
  for (const Expression& item : call.operands[1].items())
    levels.push_back(item.kind == Expression::Kind::word ? item.name : label_of(item.value));
  return levels;
}

/// Puts the levels in the order that the call asks for.
Factor reorder_levels(Factor factor, const Expression& call, const Rows& rows) {
  if (call.operands.size() == 1) return factor;
  const std::vector<std::uint32_t> ranks = match_levels(factor.levels, listed_levels(call));
  for (std::size_t i = 0; call.name != "relevel" && i < rows.size(); ++i) {
    if (ranks[factor.codes[i]] != Factor::kMissing) continue;
    rows.fail(label_of(call.operands[0]), i,
              fmt::format("{} is not among the levels that are listed", in_quotes(factor.at(i))));
  }
  std::vector<std::uint32_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t code) { return ranks[code]; });
  std::vector<std::uint32_t> places(order.size());
  std::vector<std::string> levels;
  for (const std::uint32_t code : order) {
    places[code] = static_cast<std::uint32_t>(levels.size());
    levels.push_back(factor.levels[code]);
  }
  for (std::uint32_t& code : factor.codes) code = places[code];
  return {std::move(factor.codes), std::move(levels)};
}

}  // namespace

const Expression& without_levels(const Expression& expression) {
  const Expression* inner = &expression;
  while (inner->makes_levels()) inner = inner->operands.data();
  return *inner;
}

void require_reference(const Expression& expression, const Factor& factor) {
  if (!expression.is_call_of("relevel")) return;
  const std::vector<std::string> wanted = listed_levels(expression);
  if (match_levels({factor.levels[0]}, wanted)[0] != Factor::kMissing) return;
  const std::vector<std::string_view> levels(factor.levels.begin(), factor.levels.end());
  throw InputError(fmt::format("ref: no row of {} has the reference level {}{}",
                               in_quotes(label_of(without_levels(expression))),
                               in_quotes(wanted[0]), suggest(wanted[0], levels)));
}

void learn_functions(Expression& expression, const TableData& table, const Rows& rows) {
  for (Expression& operand : expression.operands) learn_functions(operand, table, rows);
  if (learns(expression) && expression.learned.empty())
    expression.learned =
        learn_basis(expression, evaluate_numbers(expression.operands[0], table, rows));
}

const Column* column_of(const Expression& expression, const TableData& table) {
  return expression.kind == Expression::Kind::column ? &table.column(expression.name) : nullptr;
}

bool is_boolean(const Expression& expression, const TableData& table) {
  const Column* column = column_of(expression, table);
  return column != nullptr && column->meaning().kind == TextMeaning::Kind::booleans;
}

bool is_factor(const Expression& expression, const TableData& table) {
  const Column* column = column_of(expression, table);
  if (column == nullptr) return expression.makes_levels();
  return column->text && column->meaning().kind == TextMeaning::Kind::none;
}

Variable evaluate_variable(const Expression& expression, const TableData& table, const Rows& rows) {
  Variable variable{.label = label_of(expression)};
  if (is_factor(expression, table)) {
    variable.factor = evaluate_factor(expression, table, rows);
    require_reference(expression, *variable.factor);
    return variable;
  }
  const Column* column = column_of(expression, table);
  if (column != nullptr) require_plain_meaning(*column, variable.label, table);
  variable.numbers = evaluate_numbers(expression, table, rows);
  if (is_boolean(expression, table)) variable.factor = factor_of_booleans(*column, rows);
  return variable;
}

Factor evaluate_factor(const Expression& expression, const TableData& table, const Rows& rows) {
  const bool forced = expression.makes_levels();
  const Expression& inner = forced ? expression.operands[0] : expression;
  const Column* column = column_of(inner, table);
  if (column != nullptr && column->text && (!forced || expression.name == "relevel"))
    table.require_sound(*column);
  Factor factor = inner.makes_levels() ? evaluate_factor(inner, table, rows)
                  : column == nullptr  ? factor_of_numbers(evaluate_numbers(inner, table, rows))
                                       : factor_of_identifiers(*column, table, rows);
  return forced ? reorder_levels(std::move(factor), expression, rows) : factor;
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
