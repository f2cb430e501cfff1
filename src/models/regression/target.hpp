#pragma once

#include "core/target.hpp"

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// A regression in the form that the kernels read.
struct Regression {
  Likelihood likelihood{};
  const ScalarKernel* kernel = nullptr;
  bool intercept = true;
  bool g_prior = false;
  Index rows = 0;
  Index observations = 0;  ///< More than the rows, if those are condensed.
  Index features = 0;
  std::vector<double> design{};
  CodedMatrix coded{};             ///< If it is not empty, the design is.
  std::vector<double> shift{};     ///< Each row's offset, less its anchor.
  std::vector<double> observed{};  ///< Each row's kernels::Row, as two numbers.
  double constant = 0;             ///< The sum of the rows' constants.
  double log_jacobian = 0;         ///< The part of that sum that a transform of the response adds.
  /// These six are as in RegressionSpec.
  std::vector<double> prior_mean{};
  std::vector<double> prior_sd{};
  std::vector<kernels::CoefficientPrior> other_priors{};
  kernels::PerExtra<kernels::PriorDensity> extra_priors{};
  std::vector<StatedPrior> stated_priors{};
  WidePriors wide_priors{};
  std::vector<double> counts{};   ///< The values of kernels::Counts, if the kernel needs them.
  std::vector<double> repeats{};  ///< How often each of those occurs.

  [[nodiscard]] const LikelihoodTraits& traits() const { return traits_of(likelihood); }
  [[nodiscard]] Index extras() const { return size_of(traits().extras); }
  /// Points to `counts` and `repeats` on the host.
  [[nodiscard]] kernels::Counts tabulated() const {
    return {static_cast<double>(observations), size_of(counts), counts.data(), repeats.data()};
  }
  /// The normaliser and these priors of the extras, at the extras' logarithms.
  [[nodiscard]] ScalarKernel::Normaliser extra_terms(
      const kernels::PerExtra<double>& logs,
      const kernels::PerExtra<kernels::PriorDensity>& priors) const;
  /// As in Density.
  [[nodiscard]] double cost() const;
  /// Whether it has enough data to repay the methods that make few draws.
  [[nodiscard]] bool is_large() const;
  /// A copy with its wide priors in place of its own.
  [[nodiscard]] Regression under_wide_priors() const;
};

/// It takes the spec's design and priors, and leaves a g-prior unexpressed.
Regression make_kernel_form(RegressionSpec& spec);
/// These two are as in Abilities.
bool is_log_concave(const Regression& regression);
bool is_concave_unless_strained(const Regression& regression);
Model make_regression_model(RegressionSpec spec);
/// The model's data, if a sweep's kernels can fit it.
const Regression* regression_of(const Model& model);

std::unique_ptr<Evaluator> bind_regression(const Regression& regression, Backend& backend);

/// The stage, with what it needs of the data.
kernels::FinishRegression place_finish(const Regression& regression, Workspace& resident);

/// The stage for the coefficients' normal priors. It also readies `finish` for the other priors.
kernels::NormalDensity expand_priors(const Regression& regression, Workspace& workspace,
                                     std::span<const double> centre,
                                     kernels::FinishRegression& finish);

/// Leaves the totals in the first split. Many splits are added in stages, so that no thread has a
/// long walk.
void add_splits(Backend& backend, const kernels::RowSums& sums);

/// The Laplace approximation, with each extra independent of the rest.
Guess laplace_guess(const Regression& regression, Backend& backend);
/// Its means and sds under the wide priors, without names. It leaves out extras that too few rows
/// tell of.
std::vector<Marginal> laplace_marginals(const Regression& regression, Backend& backend);

}  // namespace cuelbo::detail
