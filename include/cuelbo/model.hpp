#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/export.hpp"
#include "cuelbo/table.hpp"

namespace cuelbo {

namespace detail {
class Target;
struct Design;
}  // namespace detail

/// What a model's evidence is the probability of. Evidence can be compared only when this agrees.
struct Observations {
  std::string response;           ///< As written in the formula.
  std::size_t rows = 0;           ///< Rows in use.
  std::size_t dropped_rows = 0;   ///< Rows left out because of missing values.
  bool discrete = false;          ///< Whether the likelihood is a mass rather than a density.
  std::uint64_t fingerprint = 0;  ///< A hash of the response's values.
  /// Under prior=g, the evidence and its bounds are relative to the intercept-only model's.
  bool bayes_factor = false;
  std::string success{};  ///< The level that counts as 1, if the response has two levels of text.
};

/// One unknown of a model.
struct Parameter {
  std::string name;       ///< As R would name it.
  std::string prior;      ///< For example "Normal(0, 10)".
  bool positive = false;  ///< If so, approximations describe its logarithm.
  /// A coefficient multiplies (column - centre) / scale.
  double centre = 0;
  double scale = 1;
};

/// Everything about a model that a report needs.
struct ModelInfo {
  std::string call;  ///< For example "logistic(type ~ glu + bmi)".
  Observations observations;
  std::vector<Parameter> parameters;
  std::vector<std::string> warnings;
  /// The model's own parameters, which `fit` optimises along with q instead of integrating.
  std::vector<Parameter> tuned{};
  /// The priors of latent variables that are not among the `parameters`.
  std::vector<std::string> priors{};
  /// For the library's own use: how a table's rows become the model's inputs. Null if it has none,
  /// or was loaded from a file that lacks it.
  std::shared_ptr<const detail::Design> design{};
};

/// The observations of a response, by which `compare` can set a user's model beside any other.
CUELBO_API Observations observations_of(std::string response, std::span<const double> values,
                                        bool discrete);

/// An immutable log joint density, log p(x, z), with its data. Copies are cheap.
class CUELBO_API Model {
 public:
  explicit Model(std::shared_ptr<const detail::Target> target);

  /// The number of unknowns.
  [[nodiscard]] std::size_t dim() const;
  [[nodiscard]] const ModelInfo& info() const;

  /// The names of what a fit's posterior reports: the unknowns on their constrained scales, and
  /// whatever a traced model derives from them.
  [[nodiscard]] std::vector<std::string> reported() const;
  /// Maps draws of q to those values. Both hold one draw after another.
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws) const;

  /// The values of `info().tuned`, and the same model at others.
  [[nodiscard]] const std::vector<double>& tuned() const { return tuned_; }
  [[nodiscard]] Model with_tuned(std::vector<double> values) const;

  /// For the library's own use.
  [[nodiscard]] const std::shared_ptr<const detail::Target>& target() const { return target_; }

 private:
  std::shared_ptr<const detail::Target> target_;
  std::vector<double> tuned_;
};

struct ModelOptions {
  /// Leave out rows with a missing value in a column that is used, instead of refusing them.
  bool drop_missing = false;
  /// Build a regression with more unknowns than `fit` takes, for `estimate`, even if its design is
  /// large. Otherwise it is refused before the memory is taken.
  bool estimate_only = false;
};

/// Builds a model from a call such as "poisson(y ~ a * b + offset(log(t)), prior_scale=5)".
CUELBO_API Model make_model(const Table& table, std::string_view call,
                            const ModelOptions& options = {});

/// Builds models to be compared: a row that is dropped for one is dropped for all.
CUELBO_API std::vector<Model> make_models(const Table& table, const std::vector<std::string>& calls,
                                          const ModelOptions& options = {});

/// Each has the name by which a call gives it, such as `Likelihood::negbin`.
enum class Likelihood {
#define CUELBO_LIKELIHOOD(name, type) name,
#include "cuelbo/likelihoods.def"
#undef CUELBO_LIKELIHOOD
};

/// A regression on arrays in memory, which make_regression copies.
struct RegressionArrays {
  Likelihood likelihood = Likelihood::gaussian;
  std::span<const double> predictors{};  ///< Row after row, without a column of ones.
  std::span<const double> response{};    ///< One value per row.
  std::span<const double> offset{};      ///< Empty, or one value per row.
  std::span<const double> trials{};      ///< Empty, or one per row (logistic and probit).
  std::vector<std::string> names{};      ///< One per predictor; x1, x2, ... if empty.
  bool intercept = true;
  bool standardize = true;
  std::optional<double> prior_scale{};  ///< If unset, priors follow the response's scale.
  /// As in a call, such as "c(x1=normal(0, 1), phi=exponential(1))". Empty for none.
  std::string priors{};
  bool adapt_priors = true;  ///< As in a call.
};

CUELBO_API Model make_regression(const RegressionArrays& arrays);

/// log p(x, z) = log_evidence + log N(z; mean, covariance), for which every answer is known.
struct GaussianTarget {
  std::vector<double> mean{};
  std::vector<double> covariance{};  ///< Either the dim variances, or the dim x dim matrix.
  double log_evidence = 0;
};

CUELBO_API Model make_gaussian_target(const GaussianTarget& target);

/// Targets that no normal fits, for trying families and estimators. Both have log evidence 0 and
/// are standard normal in their other coordinates. Here z1 is 0.3 N(-distance / 2, 1) + 0.7
/// N(distance / 2, 1).
CUELBO_API Model make_two_mode_target(std::size_t dim, double distance);
/// z2 is N(bend (z1^2 - 1), 1).
CUELBO_API Model make_banana_target(std::size_t dim, double bend);

}  // namespace cuelbo
