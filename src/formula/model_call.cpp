#include "formula/model_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

constexpr auto kFunctions = std::to_array<std::string_view>(
    {"log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "factor", "offset"});
// As in R, loosest first. Signs bind tighter than these, and '^' tighter still.
constexpr auto kPrecedence = std::to_array<std::string_view>({"+-", "*/", ":"});

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  ModelCall parse(std::span<const Grammar> models) {
    ModelCall call;
    call.text = text_;
    parse_model(call, models);
    parse_sides(call);
    std::set<std::string> given;
    std::size_t kept_from = 0;
    while (at(",")) {
      const std::size_t comma = take().offset;
      const std::string option = peek().text;
      if (!given.insert(option).second) fail(in_quotes(option) + " is given twice");
      parse_option(call);
      if (option != "priors" && option != "adapt_priors") continue;
      call.text_without_priors += text_.substr(kept_from, comma - kept_from);
      kept_from = tokens_[next_ - 1].offset + tokens_[next_ - 1].text.size();
    }
    call.text_without_priors += text_.substr(kept_from);
    if (call.g_prior && !call.priors.empty())
      fail("prior=g sets every prior, so it takes no priors");
    expect(")", given.empty() ? "an operator, ',' or ')'" : "',' or ')'");
    if (peek().kind != Token::Kind::end) fail_expecting("nothing after the closing ')'");
    if (call.trials && !traits_of(call.likelihood).support.takes_trials)
      fail_at(text_, trials_offset_, trials_refusal());
    return call;
  }

  Expression parse_alone() {
    Expression expression = parse_chain();
    if (peek().kind != Token::Kind::end) fail_expecting("an operator");
    return expression;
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
    if (at("|")) fail("a group-level term is written (1 | g), in parentheses of its own");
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

  void parse_model(ModelCall& call, std::span<const Grammar> models) {
    if (!at_function()) {
      fail("a model is a likelihood with a formula in parentheses, such as gaussian(y ~ a + b)");
    }
    std::vector<std::string_view> names(kLikelihoodNames.begin(), kLikelihoodNames.end());
    for (const Grammar& model : models) {
      if (!model.name.empty()) names.push_back(model.name);
    }
    const std::size_t index = choose("model", names);
    const bool by_likelihood = index < kLikelihoodNames.size();
    if (by_likelihood) call.likelihood = static_cast<Likelihood>(index);
    call.grammar = grammar_ =
        &*std::ranges::find(models, by_likelihood ? "" : names[index], &Grammar::name);
    next_ += 2;
  }

  void parse_sides(ModelCall& call) {
    const std::size_t start = peek().offset;
    const Sides sides = grammar_->sides;
    const bool one_sided = sides == Sides::response || sides == Sides::predictors;
    if (at("~") && !one_sided) fail("the response is missing before '~'");
    call.response.value = call.predictors.value = 1;
    if (!at("~")) (sides == Sides::predictors ? call.predictors : call.response) = parse_chain();
    call.response_text = trim(text_.substr(start, peek().offset - start));
    if (at("~") && one_sided) {
      fail(fmt::format("{} takes no '~', as in {}", grammar_->name, grammar_->example));
    }
    if (sides == Sides::response && call.response.kind == Expression::Kind::chain &&
        call.response.operators.find('+') != std::string::npos)
      fail_at(text_, start,
              fmt::format("{} takes one column; put a sum inside I()", grammar_->name));
    if (sides != Sides::both && !at("~")) return;
    expect("~", "'~' after the response");
    call.predictors = parse_chain();
  }

  double parse_number() {
    const double sign = accept("-") ? -1 : 1;
    if (sign > 0) accept("+");
    if (peek().kind != Token::Kind::number) fail_expecting("a number");
    return sign * take().value;
  }

  /// Up to and including the closing parenthesis.
  std::vector<double> parse_numbers() {
    std::vector<double> numbers;
    do {
      numbers.push_back(parse_number());
    } while (accept(","));
    expect(")", "',' or ')'");
    return numbers;
  }

  Setting parse_setting() {
    Setting setting{peek().offset};
    if (at_function() && peek().text == "c") {
      next_ += 2;
      setting.numbers = parse_numbers();
    } else if (peek().kind == Token::Kind::name || peek().kind == Token::Kind::string) {
      setting.word = take().text;
    } else {
      setting.numbers.push_back(parse_number());
    }
    return setting;
  }

  /// As a fit prints it, such as x:z, I(x^2) or sd[1], or else in backticks or quotes.
  std::string parse_parameter_name() {
    const std::size_t first = next_;
    for (int depth = 0; !at("="); take()) {
      depth += at("([") ? 1 : at(")]") ? -1 : 0;
      if (peek().kind == Token::Kind::end || depth < 0 || (depth == 0 && at(","))) break;
    }
    if (next_ == first || !at("=")) {
      fail_at(text_, tokens_[first].offset,
              "each prior has a name, as in priors=c(sigma=exponential(1))");
    }
    const std::size_t start = tokens_[first].offset;
    const std::size_t end = take().offset;
    return next_ == first + 2 ? tokens_[first].text
                              : std::string(trim(text_.substr(start, end - start)));
  }

  Prior parse_distribution() {
    if (!at_function()) fail_expecting("a distribution, such as normal(0, 1)");
    const Token& name = take();
    take();
    const std::vector<double> arguments = parse_numbers();
    try {
      return make_prior(name.text, arguments);
    } catch (const InputError& error) {
      fail_at(text_, name.offset, error.what());
    }
  }

  std::vector<NamedPrior> parse_priors() {
    if (!at_function() || peek().text != "c")
      fail("priors is a list, as in priors=c(sigma=exponential(1))");
    next_ += 2;
    std::vector<NamedPrior> priors;
    if (accept(")")) return priors;
    do {
      const std::size_t offset = peek().offset;
      NamedPrior given;
      given.name = parse_parameter_name();
      if (std::ranges::any_of(priors, [&](const NamedPrior& p) { return p.names(given.name); }))
        fail_at(text_, offset,
                fmt::format("the prior of {} is given twice", in_quotes(given.name)));
      given.prior = parse_distribution();
      priors.push_back(std::move(given));
    } while (accept(","));
    expect(")", "',' or ')'");
    return priors;
  }

  /// Of the models whose priors have options of their own, in place of priors=c(...).
  void refuse_named_priors() const {
    if (peek().text != "priors" || std::ranges::count(grammar_->options, "priors") > 0) return;
    std::vector<std::string_view> own = grammar_->options;
    std::erase_if(own, [](std::string_view option) { return !option.ends_with("_prior"); });
    if (own.empty()) return;
    fail(fmt::format("{} needs conjugate priors, so it takes no priors=c(...); set them with {}",
                     grammar_->name, fmt::join(own, ", ")));
  }

  void parse_option(ModelCall& call) {
    if (grammar_->options.empty()) fail(fmt::format("{} takes no options", grammar_->name));
    if (peek().kind != Token::Kind::name) {
      fail_expecting(call.is_named_by_likelihood() ? "an option such as prior_scale=10"
                                                   : "an option's name");
    }
    refuse_named_priors();
    const std::string_view option = grammar_->options[choose("option", grammar_->options)];
    if (option == "trials") trials_offset_ = peek().offset;
    take();
    expect("=", "'='");

    const Token& value = peek();
    const bool is_word = value.kind == Token::Kind::name || value.kind == Token::Kind::string;
    if (option == "priors") {
      call.priors = parse_priors();
      return;
    }
    if (option == "prior_scale") {
      if (value.kind != Token::Kind::number || value.value <= 0) {
        fail("prior_scale must be a finite number above 0");
      }
      call.prior_scale = value.value;
    } else if (option == "prior") {
      if (!is_word || lower_ascii(value.text) != "g")
        fail("prior can only be g; did you mean 'prior_scale'?");
      // A transformed response has another null model, so its Bayes factors would not compare.
      const auto takes_g = [](const LikelihoodTraits& own) {
        return own.has_normal_errors() && !own.is_transformed;
      };
      if (!takes_g(traits_of(call.likelihood)))
        fail(fmt::format("only {} models take prior=g", likelihoods_that(takes_g)));
      call.g_prior = true;
    } else if (option == "standardize" || option == "adapt_priors") {
      const std::string word = lower_ascii(value.text);
      if (word != "true" && word != "false") fail(fmt::format("{} must be true or false", option));
      (option == "standardize" ? call.standardize : call.adapt_priors) = word == "true";
    } else if (option == "trials") {
      if (!is_word) fail("trials must name a column");
      call.trials = {.kind = Expression::Kind::column, .offset = value.offset, .name = value.text};
    } else if (option == "likelihood") {
      call.likelihood = static_cast<Likelihood>(choose("likelihood", kLikelihoodNames));
    } else {
      call.settings.emplace(option, parse_setting());
      return;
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
    if (result.name.empty() && at("|")) {
      const Expression& left = result.operands[0];
      if (left.kind != Expression::Kind::number || left.value != 1)
        fail_at(text_, left.offset, "only the intercept can vary by group, as in (1 | g)");
      take();
      result = {.kind = Expression::Kind::function,
                .offset = result.offset,
                .name = std::string(kGroupTerm),
                .operands = {parse_chain()}};
      if (result.operands[0].kind != Expression::Kind::column &&
          !result.operands[0].is_call_of("factor")) {
        fail_at(text_, result.operands[0].offset, "the groups of (1 | g) are one column");
      }
    }
    if (at(",") && !result.name.empty() && result.name != kGroupTerm)
      fail(result.name + "() takes one argument");
    expect(")", "an operator or ')'");
    return result;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
  const Grammar* grammar_ = nullptr;
  std::size_t trials_offset_ = 0;
};

}  // namespace

ModelCall parse_call(std::string_view text, std::span<const Grammar> models) {
  if (text.size() > kMaxCallBytes) {
    throw InputError(fmt::format(
        "the model is {} bytes long, and the limit is {}; '.' stands for all other columns",
        text.size(), kMaxCallBytes));
  }
  return Parser(trim(text)).parse(models);
}

Expression parse_expression(std::string_view text) { return Parser(text).parse_alone(); }

}  // namespace cuelbo::detail
