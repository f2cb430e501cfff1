#include "formula/expression_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

// As in R, loosest first. Signs bind tighter than these, and '^' tighter still.
constexpr auto kPrecedence = std::to_array<std::string_view>({"+-", "*/", ":"});

/// With R's names for the arguments. The first `variables` of them are expressions, and any others
/// are constants.
struct Signature {
  std::string_view name;
  std::vector<std::string_view> arguments{"x"};
  std::size_t required = 1;
  std::size_t variables = 1;
};

std::vector<Signature> signatures() {
  std::vector<Signature> all;
  for (const char* name : {"log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "offset"})
    all.push_back({name});
  all.push_back({"factor", {"x", "levels"}});
  all.push_back({"ordered", {"x", "levels"}});
  all.push_back({"relevel", {"x", "ref"}, 2});
  all.push_back({"cbind", {"successes", "failures"}, 2, 2});
  all.push_back({"scale", {"x", "center", "scale"}});
  all.push_back({"poly", {"x", "degree", "raw"}});
  all.push_back({"ns", {"x", "df", "knots", "Boundary.knots"}});
  all.push_back({"bs", {"x", "df", "knots", "degree", "Boundary.knots"}});
  all.push_back({"s", {"x", "k"}});
  return all;
}

}  // namespace

Expression ExpressionParser::parse_alone() {
  Expression expression = parse_chain();
  if (peek().kind != Token::Kind::end) fail_expecting("an operator");
  return expression;
}

bool ExpressionParser::at(std::string_view symbols) const {
  return peek().kind == Token::Kind::symbol && symbols.find(peek().text) != std::string_view::npos;
}
bool ExpressionParser::accept(std::string_view symbol) {
  if (!at(symbol)) return false;
  ++next_;
  return true;
}
void ExpressionParser::expect(std::string_view symbol, std::string_view description) {
  if (!accept(symbol)) fail_expecting(description);
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  if (at("|") && (tokens_[next_ + 1].text == "cens" || tokens_[next_ + 1].text == "trials" ||
                  tokens_[next_ + 1].text == "weights"))
    fail("censored=, trials= and weights= are options, which follow the formula");
  if (at("|")) fail("a group-level term is written (1 | g) or (x | g), in parentheses of its own");
  const bool two_names =
      next_ > 0 && peek().kind == Token::Kind::name && tokens_[next_ - 1].kind == Token::Kind::name;
  fail(fmt::format("expected {}, but found {}{}", description,
                   peek().kind == Token::Kind::end ? "the end" : in_quotes(peek().text),
                   two_names ? "; put a name with spaces in `backticks`" : ""));
}

std::size_t ExpressionParser::choose(std::string_view what,
                                     std::span<const std::string_view> choices) const {
  const auto found = std::ranges::find(choices, peek().text);
  if (found == choices.end()) {
    fail(fmt::format("unknown {} {}{}", what, in_quotes(peek().text),
                     suggest(peek().text, choices)));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

double ExpressionParser::parse_number() {
  const double sign = accept("-") ? -1 : 1;
  if (sign > 0) accept("+");
  if (peek().kind != Token::Kind::number) fail_expecting("a number");
  return sign * take().value;
}

Expression ExpressionParser::parse_chain(std::size_t level) {
  if (level == kPrecedence.size()) return parse_signed();
  Expression first = parse_chain(level + 1);
  if (!at(kPrecedence[level])) return first;
  Expression chain{.kind = Expression::Kind::chain, .offset = first.offset};
  chain.operands.push_back(std::move(first));
  while (at(kPrecedence[level])) {
    chain.operators += take().text;
    chain.operands.push_back(parse_chain(level + 1));
  }
  return chain;
}

// Every cycle of the recursion passes through here.
Expression ExpressionParser::parse_signed() {
  if (depth_++ > kMaxNesting) fail(fmt::format("nesting is limited to {} levels", kMaxNesting));
  Expression result{.kind = Expression::Kind::sign, .offset = peek().offset};
  if (at("+-")) {
    result.operators = take().text;
    result.operands.push_back(parse_signed());
  } else if (Expression base = parse_primary(); accept("^")) {
    result.kind = Expression::Kind::chain;
    result.operators = "^";
    result.operands.push_back(std::move(base));
    result.operands.push_back(parse_signed());
  } else {
    result = std::move(base);
  }
  --depth_;
  return result;
}

Expression ExpressionParser::parse_primary() {
  const std::size_t offset = peek().offset;
  if (at_function() || at("(")) return parse_parentheses();
  if (accept(".")) return {.kind = Expression::Kind::dot, .offset = offset};
  switch (peek().kind) {
    case Token::Kind::name:
      return {.kind = Expression::Kind::column, .offset = offset, .name = take().text};
    case Token::Kind::number:
      return {.kind = Expression::Kind::number, .offset = offset, .value = take().value};
    case Token::Kind::string:
      fail("a formula takes column names in `backticks`, not quotes");
    default:
      fail_expecting("a column, a number or '('");
  }
}

bool ExpressionParser::at_name_before(std::string_view symbol) const {
  return peek().kind == Token::Kind::name && tokens_[next_ + 1].kind == Token::Kind::symbol &&
         tokens_[next_ + 1].text == symbol;
}

Expression ExpressionParser::parse_parentheses() {
  if (at_function()) return parse_function();
  Expression result{.kind = Expression::Kind::group, .offset = take().offset};
  result.operands.push_back(parse_chain());
  if (accept("|")) {
    result.kind = Expression::Kind::function;
    result.name = accept("|") ? "||" : "|";
    result.operands.push_back(parse_chain());
  }
  expect(")", "an operator or ')'");
  return result;
}

Expression ExpressionParser::parse_function() {
  static const std::vector<Signature> all = signatures();
  std::vector<std::string_view> functions(all.size());
  std::ranges::transform(all, functions.begin(), &Signature::name);
  if (peek().text == "Surv") fail("for Surv(time, event) ~ x, write time ~ x, censored=1 - event");
  if (peek().text == "as.factor") tokens_[next_].text = "factor";
  const auto& [name, arguments, required, variables] = all[choose("function", functions)];
  Expression call{
      .kind = Expression::Kind::function, .offset = take().offset, .name = std::string(name)};
  take();
  do {
    std::size_t place = call.operands.size();
    const bool is_named = place > 0 && at_name_before("=");
    if (is_named && is_saved_ && peek().text == "learned") {
      next_ += 2;
      const Expression list = parse_constants();
      for (const Expression& item : list.items()) call.learned.push_back(item.value);
      break;
    }
    if (is_named) place = choose(fmt::format("argument of {}()", name), arguments);
    if (place == arguments.size()) {
      fail(place == 1 ? fmt::format("{}() takes one argument", name)
                      : fmt::format("{}() takes only {}", name, fmt::join(arguments, ", ")));
    }
    if (call.find_argument(arguments[place]) != nullptr)
      fail(in_quotes(arguments[place]) + " is given twice");
    if (!is_named && place == 1 && (name == "s" || name == "poly") &&
        peek().kind == Token::Kind::name)
      fail(fmt::format("{}() takes one variable, and then a number", name));
    next_ += is_named ? 2 : 0;
    Expression& operand =
        call.operands.emplace_back(place < variables ? parse_chain() : parse_constants());
    operand.argument = arguments[place];
    operand.is_named = is_named;
  } while (accept(","));
  if (at(")") && call.operands.size() < required)
    fail(fmt::format("{}() needs {} too", name, arguments[call.operands.size()]));
  expect(")", "an operator or ')'");
  return call;
}

Expression ExpressionParser::parse_constant() {
  const Token& token = peek();
  if (token.kind != Token::Kind::name && token.kind != Token::Kind::string)
    return {.kind = Expression::Kind::number, .offset = token.offset, .value = parse_number()};
  const bool is_bare = text_.substr(token.offset).starts_with(token.text);
  return {.kind = Expression::Kind::word,
          .offset = token.offset,
          .name = take().text,
          .operators = is_bare ? "" : "\""};
}

Expression ExpressionParser::parse_constants() {
  if (!at_function() || peek().text != "c") return parse_constant();
  Expression list{.kind = Expression::Kind::function, .offset = peek().offset, .name = "c"};
  next_ += 2;
  do {
    list.operands.push_back(parse_constant());
  } while (accept(","));
  expect(")", "',' or ')'");
  return list;
}

}  // namespace cuelbo::detail
