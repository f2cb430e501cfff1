#pragma once

#include <string>
#include <vector>

#include "formula/design.hpp"
#include "formula/rows.hpp"
#include "models/regression/priors.hpp"
#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// A regression as finite numbers in their own units, whether from a table or from arrays.
struct RawRegression {
  std::string call;
  Likelihood likelihood = Likelihood::gaussian;
  std::string response_name;
  std::vector<double> response;
  std::string success;
  std::string trials_name;
  std::vector<double> trials;
  std::vector<double> offset;
  Design design;
  std::vector<double> predictors;  ///< The design's columns, row after row.
  CodedMatrix coded;               ///< Or those as codes.
  bool standardize = true;
  PriorChoices priors;
  bool g_prior = false;
  std::vector<std::string> warnings;
};

/// Checks the response's support, standardises the design and chooses the priors.
RegressionSpec assemble_regression(RawRegression raw, const Rows& rows);

}  // namespace cuelbo::detail
