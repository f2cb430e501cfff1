#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuelbo/model.hpp"
#include "formula/design.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/rows.hpp"
#include "formula/terms.hpp"
#include "stages/regression.hpp"

namespace cuelbo::detail {

/// Priors so wide that the data alone place the unknowns.
struct WidePriors {
  std::vector<double> mean;
  std::vector<double> sd;
  kernels::PerExtra<kernels::PriorDensity> extras{};
};

/// A regression as checked numbers: all finite, and the response within the likelihood's support.
struct RegressionSpec {
  /// Lists the coefficients, then the likelihood's extras.
  ModelInfo info;
  Likelihood likelihood = Likelihood::gaussian;
  std::size_t features = 0;    ///< Columns of the design, the intercept included.
  std::vector<double> design;  ///< Row after row, standardised if that was asked for.
  CodedMatrix coded;           ///< If it is not empty, the design is.
  std::vector<double> response;
  std::vector<double> offset;       ///< Empty if there is none.
  std::vector<double> trials;       ///< Empty if there are none.
  std::vector<std::size_t> places;  ///< Of the rows in their table, unless they are all of it.
  /// Each coefficient has an independent normal prior, unless it is among `other_priors`. These are
  /// then that prior's location and scale.
  std::vector<double> prior_mean;
  std::vector<double> prior_sd;
  std::vector<kernels::CoefficientPrior> other_priors;
  kernels::PerExtra<kernels::PriorDensity> extra_priors{};
  std::optional<Prior> tau_prior;  ///< If the formula has (1 | g).
  std::vector<StatedPrior> stated_priors;
  WidePriors wide_priors;
  /// Whether adapt_priors=false would give other priors.
  bool adapted = false;
  std::vector<std::size_t> widened;  ///< The coefficients whose default priors were widened.
  double level = 0;                  ///< The typical value of the linear predictor,
  double spread = 1;                 ///< and its typical variation.
  bool intercept = true;
  bool g_prior = false;  ///< If so, it replaces the priors above.

  /// For choosing columns: each one's term, and what it adds to the intercept's prior variance
  /// (the intercept's own share first), unless that is fixed.
  std::vector<int> terms;
  std::vector<double> intercept_variances;
};

/// What becomes of a prior that names no parameter. A sweep's models share one list of priors.
enum class SparePriors : std::uint8_t { refused, ignored };

/// Whether a design that is mostly factors may be kept as their codes.
enum class DesignForm : std::uint8_t { dense, any };

/// With its trials. It refuses a term that the rows cannot identify.
Design learn_regression_design(const ModelCall& call, const Terms& terms, const TableData& table,
                               const Rows& rows, std::vector<std::string>& warnings);

/// The formula's terms, offsets and priors, with no regard to any settings.
RegressionSpec specify_regression(const Formula& formula, const TableData& table, const Rows& rows,
                                  SparePriors spare = SparePriors::refused,
                                  DesignForm form = DesignForm::dense);

RegressionSpec specify_regression(const RegressionArrays& arrays);

}  // namespace cuelbo::detail
