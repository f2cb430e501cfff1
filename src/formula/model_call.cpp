#include "formula/model_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/expression_parser.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

class Parser : ExpressionParser {
 public:
  explicit Parser(std::string_view text) : ExpressionParser(text) {}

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

 private:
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
    call.grammar = grammar_ =
        &*std::ranges::find(models, by_likelihood ? "" : names[index], &Grammar::name);
    call.likelihood = by_likelihood ? static_cast<Likelihood>(index) : grammar_->likelihood;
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
    if (!call.response.is_call_of("cbind") || std::ranges::count(grammar_->options, "trials") == 0)
      return;
    trials_offset_ = call.response.offset;
    split_cbind(call);
  }

  /// Makes the successes the response, and their sum with the failures the trials.
  static void split_cbind(ModelCall& call) {
    std::vector<Expression> sides = std::move(call.response.operands);
    call.response = sides[0];
    call.response_text = label_of(sides[0]);
    const Expression& failures = sides[1];
    call.trials_need_response = failures.operators != "-" ||
                                failures.kind != Expression::Kind::chain ||
                                label_of(failures.operands[1]) != call.response_text;
    call.trials = call.trials_need_response ? Expression{.kind = Expression::Kind::chain,
                                                         .offset = sides[0].offset,
                                                         .operators = "+",
                                                         .operands = sides}
                                            : failures.operands[0];
  }

  /// A column, which may be in quotes, or arithmetic on columns.
  Expression parse_column(std::string_view option) {
    const Token& first = peek();
    Expression own = first.kind == Token::Kind::string
                         ? Expression{.kind = Expression::Kind::column,
                                      .offset = first.offset,
                                      .name = take().text}
                         : parse_chain();
    std::vector<std::string> columns;
    collect_columns(own, columns);
    if (columns.empty()) fail_at(text_, first.offset, fmt::format("{} must name a column", option));
    return own;
  }

  /// As if the response were inside ordered() or relevel().
  void parse_response_levels(std::string_view option, ModelCall& call) {
    Expression levels = parse_constants();
    levels.argument = option;
    levels.is_named = true;
    call.response = {.kind = Expression::Kind::function,
                     .offset = call.response.offset,
                     .name = option == "ref" ? "relevel" : "ordered",
                     .operands = {call.response, std::move(levels)}};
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
    if (option == "trials" && call.trials) fail("cbind() has already given the trials");
    if (option == "trials") trials_offset_ = peek().offset;
    take();
    expect("=", "'='");

    const Token& value = peek();
    const bool is_word = value.kind == Token::Kind::name || value.kind == Token::Kind::string;
    if (option == "priors") {
      call.priors = parse_priors();
      return;
    }
    if (option == "trials" || option == "weights" || option == "censored") {
      (option == "trials"    ? call.trials
       : option == "weights" ? call.weights
                             : call.censored) = parse_column(option);
      return;
    }
    if (option == "levels" || option == "ref") return parse_response_levels(option, call);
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
    } else if (option == "standardize" || option == "adapt_priors" || option == "zero_inflated") {
      const std::string word = lower_ascii(value.text);
      if (word != "true" && word != "false") fail(fmt::format("{} must be true or false", option));
      (option == "standardize"    ? call.standardize
       : option == "adapt_priors" ? call.adapt_priors
                                  : call.zero_inflated) = word == "true";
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

}  // namespace cuelbo::detail
