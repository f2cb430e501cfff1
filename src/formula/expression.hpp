#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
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
    word,      ///< In an argument: TRUE, or a level. Any quote is in `operators`.
    function,  ///< name(operands...)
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
  std::string argument{};  ///< Which of its function's arguments it is,
  bool is_named = false;   ///< and whether that was written.
  /// What a function such as scale() or ns() took from the fitted rows, to use on any others.
  std::vector<double> learned{};

  [[nodiscard]] bool is_call_of(std::string_view function) const {
    return kind == Kind::function && name == function;
  }
  /// Whether it is factor(), or a function that orders the levels too.
  [[nodiscard]] bool makes_levels() const {
    return is_call_of("factor") || is_call_of("ordered") || is_call_of("relevel");
  }
  /// Whether it is (x | g) or (x || g), which are functions of the two sides.
  [[nodiscard]] bool is_group_term() const { return is_call_of("|") || is_call_of("||"); }
  /// Null if it was not given.
  [[nodiscard]] const Expression* find_argument(std::string_view wanted) const;
  /// The operands of c(...), or else itself alone.
  [[nodiscard]] std::span<const Expression> items() const {
    return is_call_of("c") ? std::span(operands) : std::span(this, 1);
  }
};

/// The expression as R prints it, and so as it appears in the names of coefficients. If
/// `exact`, it keeps every digit and what it has learned, so that it parses to the same expression.
std::string label_of(const Expression& expression, bool exact = false);

/// A number as R prints it: up to 15 digits, with an exponent only if that is shorter.
std::string label_of(double number);

/// Appends the name of every column that the expression mentions.
void collect_columns(const Expression& expression, std::vector<std::string>& names);

}  // namespace cuelbo::detail
