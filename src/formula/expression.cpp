#include "formula/expression.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

std::string column_label(const std::string& name) {
  if (is_plain_name(name) && name != ".") return name;
  std::string label = "`";
  for (const char c : name) {
    if (c == '`' || c == '\\') label += '\\';
    label += c;
  }
  return label + '`';
}

std::string chain_label(const Expression& chain, bool exact) {
  std::string label = label_of(chain.operands[0], exact);
  for (std::size_t i = 0; i < chain.operators.size(); ++i) {
    const char op = chain.operators[i];
    const bool spaced = op == '+' || op == '-' || op == '*';
    label += spaced ? std::string{' ', op, ' '} : std::string{op};
    label += label_of(chain.operands[i + 1], exact);
  }
  return label;
}

}  // namespace

std::string label_of(const Expression& expression, bool exact) {
  switch (expression.kind) {
    case Expression::Kind::column:
      return column_label(expression.name);
    case Expression::Kind::number:
      return exact ? fmt::format("{}", expression.value) : label_of(expression.value);
    case Expression::Kind::dot:
      return ".";
    case Expression::Kind::function:
    case Expression::Kind::group:
      return fmt::format("{}({})", expression.name, label_of(expression.operands[0], exact));
    case Expression::Kind::sign:
      return expression.operators + label_of(expression.operands[0], exact);
    case Expression::Kind::chain:
      break;
  }
  return chain_label(expression, exact);
}

std::string label_of(double number) {
  if (number == 0) return "0";
  const std::string full = fmt::format("{:.14e}", number);
  const std::size_t e = full.find('e');
  const std::string mantissa = full.substr(0, full.find_last_not_of("0.", e - 1) + 1);
  const auto digits = static_cast<int>(std::ranges::count_if(mantissa, is_digit));
  const int exponent = std::stoi(full.substr(e + 1));
  const std::string scientific = mantissa + full.substr(e);
  const std::string fixed = fmt::format("{:.{}f}", number, std::max(0, digits - 1 - exponent));
  return fixed.size() <= scientific.size() ? fixed : scientific;
}

void collect_columns(const Expression& expression, std::vector<std::string>& names) {
  if (expression.kind == Expression::Kind::column) names.push_back(expression.name);
  for (const Expression& operand : expression.operands) collect_columns(operand, names);
}

}  // namespace cuelbo::detail
