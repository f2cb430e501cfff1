#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cuelbo/model.hpp"
#include "models/expression.hpp"

namespace cuelbo::detail {

/// A parsed `likelihood(response ~ predictors, options)`, not yet matched against a table.
struct ModelCall {
  std::string text;  ///< Trimmed. The expressions' offsets refer to this.
  Likelihood likelihood = Likelihood::gaussian;
  std::string response_text;
  Expression response;
  Expression predictors;
  std::optional<double> prior_scale;
  bool g_prior = false;
  bool standardize = true;
  std::optional<Expression> trials;  ///< A column.
};

/// Throws an InputError that shows the position of any mistake.
ModelCall parse_model_call(std::string_view text);

}  // namespace cuelbo::detail
