#include "models/model_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>
#include <vector>

#include "cuelbo/error.hpp"
#include "io/text.hpp"
#include "models/likelihood_traits.hpp"
#include "models/limits.hpp"
#include "models/tokens.hpp"

namespace cuelbo::detail {
namespace {

constexpr auto kOptions =
    std::to_array<std::string_view>({"prior_scale", "standardize", "trials", "prior"});
constexpr auto kFunctions = std::to_array<std::string_view>(
    {"log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "factor", "offset"});
// As in R, loosest first. Signs bind tighter than these, and '^' tighter still.
constexpr auto kPrecedence = std::to_array<std::string_view>({"+-", "*/", ":"});

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  ModelCall parse() {
    ModelCall call;
    call.text = text_;
    call.likelihood = parse_likelihood();
    const std::size_t start = peek().offset;
    if (at("~")) fail("the response is missing before '~'");
    call.response = parse_chain();
    call.response_text = trim(text_.substr(start, peek().offset - start));
    expect("~", "'~' after the response");
    call.predictors = parse_chain();
    std::set<std::string> given;
    while (accept(",")) {
      if (!given.insert(peek().text).second) fail(in_quotes(peek().text) + " is given twice");
      parse_option(call);
    }
    expect(")", given.empty() ? "an operator, ',' or ')'" : "',' or ')'");
    if (peek().kind != Token::Kind::end) fail_expecting("nothing after the closing ')'");
    return call;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_[next_]; }
  const Token& take() { return tokens_[next_++]; }

  /// Whether the next token is one of these one-character symbols.
  [[nodiscard]] bool at(std::string_view symbols) const {
    return peek().kind == Token::Kind::symbol &&
           symbols.find(peek().text) != std::string_view::npos;
  }
  [[nodiscard]] bool at_function() const {
    return peek().kind == Token::Kind::name && tokens_[next_ + 1].kind == Token::Kind::symbol &&
           tokens_[next_ + 1].text == "(";
  }
  bool accept(std::string_view symbol) {
    if (!at(symbol)) return false;
    ++next_;
    return true;
  }
  void expect(std::string_view symbol, std::string_view description) {
    if (!accept(symbol)) fail_expecting(description);
  }

  [[noreturn]] void fail(std::string_view problem) const { fail_at(text_, peek().offset, problem); }
  [[noreturn]] void fail_expecting(std::string_view description) const {
    if (at("|")) fail("group-level terms such as (1 | g) are not supported");
    const bool two_names = next_ > 0 && peek().kind == Token::Kind::name &&
                           tokens_[next_ - 1].kind == Token::Kind::name;
    fail(fmt::format("expected {}, but found {}{}", description,
                     peek().kind == Token::Kind::end ? "the end" : in_quotes(peek().text),
                     two_names ? "; put a name with spaces in `backticks`" : ""));
  }

  /// The index of the next token among `choices`.
  [[nodiscard]] std::size_t choose(std::string_view what,
                                   std::span<const std::string_view> choices) const {
    const auto found = std::ranges::find(choices, peek().text);
    if (found == choices.end()) {
      fail(fmt::format("unknown {} {}{}", what, in_quotes(peek().text),
                       suggest(peek().text, choices)));
    }
    return static_cast<std::size_t>(found - choices.begin());
  }

  Likelihood parse_likelihood() {
    if (!at_function()) {
      fail("a model is a likelihood with a formula in parentheses, such as gaussian(y ~ a + b)");
    }
    const std::size_t index = choose("model", kLikelihoodNames);
    next_ += 2;
    return static_cast<Likelihood>(index);
  }

  void parse_option(ModelCall& call) {
    if (peek().kind != Token::Kind::name) fail_expecting("an option such as prior_scale=10");
    const std::string_view option = kOptions[choose("option", kOptions)];
    if (option == "trials" && !models_successes(call.likelihood)) {
      fail("only logistic and probit models take trials");
    }
    take();
    expect("=", "'='");

    const Token& value = peek();
    const bool is_word = value.kind == Token::Kind::name || value.kind == Token::Kind::string;
    if (option == "prior_scale") {
      if (value.kind != Token::Kind::number || value.value <= 0) {
        fail("prior_scale must be a finite number above 0");
      }
      call.prior_scale = value.value;
    } else if (option == "prior") {
      if (!is_word || lower_ascii(value.text) != "g")
        fail("prior can only be g; did you mean 'prior_scale'?");
      if (call.likelihood != Likelihood::gaussian) fail("only gaussian models take prior=g");
      call.g_prior = true;
    } else if (option == "standardize") {
      const std::string word = lower_ascii(value.text);
      if (word != "true" && word != "false") fail("standardize must be true or false");
      call.standardize = word == "true";
    } else {
      if (!is_word) fail("trials must name a column");
      call.trials = {.kind = Expression::Kind::column, .offset = value.offset, .name = value.text};
    }
    if (call.g_prior && call.prior_scale)
      fail("prior=g sets its own scale, so it takes no prior_scale");
    take();
  }

  Expression parse_chain(std::size_t level = 0) {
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
  Expression parse_signed() {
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

  Expression parse_primary() {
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

  Expression parse_parentheses() {
    Expression result{.kind = Expression::Kind::group, .offset = peek().offset};
    if (at_function()) {
      if (peek().text == "cbind")
        fail("cbind() is not supported; count successes and give trials=Column");
      result.kind = Expression::Kind::function;
      result.name = kFunctions[choose("function", kFunctions)];
      take();
    }
    take();
    result.operands.push_back(parse_chain());
    if (at(",") && !result.name.empty()) fail(result.name + "() takes one argument");
    expect(")", "an operator or ')'");
    return result;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

ModelCall parse_model_call(std::string_view text) {
  if (text.size() > kMaxCallBytes) {
    throw InputError(fmt::format(
        "the model is {} bytes long, and the limit is {}; '.' stands for all other columns",
        text.size(), kMaxCallBytes));
  }
  return Parser(trim(text)).parse();
}

}  // namespace cuelbo::detail
