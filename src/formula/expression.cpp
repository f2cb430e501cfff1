#include "formula/expression.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

std::string between_quotes(const std::string& text, char quote) {
  std::string label(1, quote);
  for (const char c : text) {
    if (c == quote || c == '\\') label += '\\';
    label += c;
  }
  return label + quote;
}

std::string column_label(const std::string& name) {
  return is_plain_name(name) && name != "." ? name : between_quotes(name, '`');
}

std::string function_label(const Expression& call, bool exact) {
  std::vector<std::string> parts;
  parts.reserve(call.operands.size() + 1);
  for (const Expression& operand : call.operands)
    parts.push_back((operand.is_named ? operand.argument + " = " : "") + label_of(operand, exact));
  if (call.is_group_term()) return fmt::format("({} {} {})", parts[0], call.name, parts[1]);
  if (exact && !call.learned.empty())
    parts.push_back(fmt::format("learned = c({})", fmt::join(call.learned, ", ")));
  return fmt::format("{}({})", call.name, fmt::join(parts, ", "));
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

const Expression* Expression::find_argument(std::string_view wanted) const {
  const auto found = std::ranges::find(operands, wanted, &Expression::argument);
  return found == operands.end() ? nullptr : &*found;
}

std::string label_of(const Expression& expression, bool exact) {
  switch (expression.kind) {
    case Expression::Kind::column:
      return column_label(expression.name);
    case Expression::Kind::number:
      return exact ? fmt::format("{}", expression.value) : label_of(expression.value);
    case Expression::Kind::dot:
      return ".";
    case Expression::Kind::word:
      return expression.operators.empty() ? expression.name : between_quotes(expression.name, '"');
    case Expression::Kind::function:
    case Expression::Kind::group:
      return function_label(expression, exact);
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
