#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

/// A piece of a formula as written. Its operators act on terms or on numbers, depending on where
/// it stands. A run of them at one precedence is one node, so long formulas make shallow trees.
struct Expression {
  enum class Kind : std::uint8_t {
    column,
    number,
    dot,
    function,  ///< name(operands[0])
    group,     ///< (operands[0])
    sign,      ///< operators[0] operands[0]
    chain,     ///< operands[0] operators[0] operands[1] ..., from left to right
  };

  Kind kind = Kind::number;
  std::size_t offset = 0;  ///< Where it starts in the call.
  std::string name{};
  double value = 0;
  std::string operators{};
  std::vector<Expression> operands{};

  [[nodiscard]] bool is_call_of(std::string_view function) const {
    return kind == Kind::function && name == function;
  }
};

/// The expression as R prints it, and so as it appears in the names of coefficients. If
/// `exact`, its numbers keep every digit, so that it parses to the same expression.
std::string label_of(const Expression& expression, bool exact = false);

/// A number as R prints it: up to 15 digits, with an exponent only if that is shorter.
std::string label_of(double number);

/// Appends the name of every column that the expression mentions.
void collect_columns(const Expression& expression, std::vector<std::string>& names);

}  // namespace cuelbo::detail
