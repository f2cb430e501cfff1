#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuelbo/model.hpp"
#include "models/rows.hpp"
#include "models/terms.hpp"

namespace cuelbo::detail {

/// A regression as checked numbers: all finite, and the response within the likelihood's support.
struct RegressionSpec {
  /// Lists the coefficients, then sigma, phi or shape if the likelihood has one.
  ModelInfo info;
  Likelihood likelihood = Likelihood::gaussian;
  std::size_t features = 0;    ///< Columns of the design, the intercept included.
  std::vector<double> design;  ///< Row after row, standardised if that was asked for.
  std::vector<double> response;
  std::vector<double> offset;  ///< Empty if there is none.
  std::vector<double> trials;  ///< Empty if there are none.
  /// Each coefficient has an independent normal prior.
  std::vector<double> prior_mean;
  std::vector<double> prior_sd;
  /// The scale of sigma's half-normal prior, or of phi's or shape's exponential prior.
  double dispersion_prior_scale = 1;
  bool intercept = true;
  bool g_prior = false;  ///< If so, it replaces the priors above.

  /// For choosing columns: each one's term, and what it adds to the intercept's prior variance
  /// (the intercept's own share first), unless that is fixed.
  std::vector<int> terms;
  std::vector<double> intercept_variances;
};

/// A call, matched against a table's columns.
struct Formula {
  Formula(std::string_view text, const TableData& table);

  ModelCall call;
  Terms terms;
};

RegressionSpec specify_regression(const Formula& formula, const TableData& table, const Rows& rows);

std::vector<RegressionSpec> specify_regressions(const Table& table,
                                                const std::vector<std::string>& calls,
                                                const ModelOptions& options);

RegressionSpec specify_regression(const RegressionArrays& arrays);

}  // namespace cuelbo::detail
