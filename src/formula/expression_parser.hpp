#pragma once

#include <span>

#include "formula/expression.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {

/// Reads the pieces of a formula. Each mistake is an InputError that shows its position.
class ExpressionParser {
 public:
  /// Only a saved design's text may say what its functions have learned.
  explicit ExpressionParser(std::string_view text, bool is_saved = false)
      : text_(text), tokens_(tokenize(text)), is_saved_(is_saved) {}

  /// One expression, with nothing after it.
  Expression parse_alone();

 protected:
  Expression parse_chain(std::size_t level = 0);
  /// A number, a word, or several in c(...).
  Expression parse_constants();
  double parse_number();

  [[nodiscard]] const Token& peek() const { return tokens_[next_]; }
  const Token& take() { return tokens_[next_++]; }
  /// Whether the next token is one of these one-character symbols.
  [[nodiscard]] bool at(std::string_view symbols) const;
  [[nodiscard]] bool at_function() const { return at_name_before("("); }
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol, std::string_view description);
  /// The index of the next token among `choices`.
  [[nodiscard]] std::size_t choose(std::string_view what,
                                   std::span<const std::string_view> choices) const;

  [[noreturn]] void fail(std::string_view problem) const { fail_at(text_, peek().offset, problem); }
  [[noreturn]] void fail_expecting(std::string_view description) const;

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;

 private:
  [[nodiscard]] bool at_name_before(std::string_view symbol) const;
  Expression parse_signed();
  Expression parse_primary();
  Expression parse_parentheses();
  Expression parse_function();
  Expression parse_constant();

  bool is_saved_;
  std::size_t depth_ = 0;
};

/// One variable or offset of a saved design, as label_of writes it.
inline Expression parse_expression(std::string_view text) {
  return ExpressionParser(text, true).parse_alone();
}

}  // namespace cuelbo::detail
