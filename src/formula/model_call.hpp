#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cuelbo/model.hpp"
#include "formula/expression.hpp"
#include "formula/given_priors.hpp"
#include "formula/grammar.hpp"

namespace cuelbo::detail {

/// An option's value: a word, or numbers.
struct Setting {
  std::size_t offset = 0;
  std::string word{};
  std::vector<double> numbers{};
};

/// A parsed `model(response ~ predictors, options)`, not yet matched against a table.
struct ModelCall {
  const Grammar* grammar = nullptr;  ///< Of the model that it names.
  std::string text;                  ///< Trimmed. The expressions' offsets refer to this.
  Likelihood likelihood = Likelihood::gaussian;
  std::string response_text;
  /// A call with only one side has the number 1 for the other.
  Expression response;
  Expression predictors;
  std::optional<double> prior_scale;
  bool g_prior = false;
  bool standardize = true;
  bool zero_inflated = false;
  std::optional<Expression> trials;
  bool trials_need_response = false;  ///< As in cbind(successes, failures).
  std::optional<Expression> weights;
  std::optional<Expression> censored;
  std::map<std::string, Setting, std::less<>> settings;  ///< The options that are not listed above.
  std::vector<NamedPrior> priors;
  /// Whether a default prior gives way where the data lie far outside it.
  bool adapt_priors = true;
  /// The text without `priors` and `adapt_priors`, as checkpoints of version 1 knew the call.
  std::string text_without_priors;

  /// As in poisson(y ~ x).
  [[nodiscard]] bool is_named_by_likelihood() const { return grammar->name.empty(); }
  /// Whether its rows follow a listed likelihood, with nothing added.
  [[nodiscard]] bool has_listed_rows() const {
    return is_named_by_likelihood() && !weights && !censored && !zero_inflated &&
           !settings.contains("df");
  }
};

/// A call of one of these models, which must outlive it. Throws an InputError that shows the
/// position of any mistake.
ModelCall parse_call(std::string_view text, std::span<const Grammar> models);

}  // namespace cuelbo::detail
