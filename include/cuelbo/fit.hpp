#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/estimate.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo {

namespace detail {
struct Autoencoder;
struct Predictive;
struct WeightedSample;
}  // namespace detail

enum class Optimiser {
  automatic,  ///< Newton's steps for a large regression, and otherwise L-BFGS wherever it applies.
  lbfgs,      ///< On fixed draws: for the ELBO of a normal family other than low rank, on all rows.
  adam,       ///< On fresh draws, with a rate that sets itself.
};

/// How a network is trained. docs/neural-models.md gives the defaults.
struct TrainingOptions {
  std::optional<double> rate{};  ///< Adam's, at first.
  /// The steps in each round, after which progress is judged.
  std::optional<std::int64_t> round_steps{};
  /// The steps over which the KL term's weight rises from 0.
  std::optional<std::int64_t> warm_up{};
  /// These two are for a vae: how its encoder's gradient is estimated,
  std::optional<Gradient> gradient{};
  /// and the share of the rows that is kept back to stop training and to set the threshold.
  std::optional<double> validation{};
  /// If given, training is saved here as it goes and when it stops, and is resumed from here.
  std::filesystem::path checkpoint{};
  double checkpoint_seconds = 5;
};

/// log p(x), with its error and verdict.
struct Evidence {
  enum class Method {
    importance,  ///< Importance sampling, from a proposal about q.
    exact,       ///< A closed form, a sum or a quadrature, with no draws.
    bridge,      ///< Bridge sampling, between a proposal and Markov chains.
    bound,       ///< The best lower bound, in place of an estimate.
    modes,       ///< Importance sampling, from a mixture over the posterior's modes.
    structured,  ///< Importance sampling of a few scales, with the effects integrated given them.
    annealing,   ///< Sequential Monte Carlo, from a normal to the posterior.
  };

  double value = 0;
  double standard_error = 0;
  /// The weights' tail index. Unset if the tail is too short or too flat to fit.
  std::optional<double> pareto_k;
  double ess = 0;  ///< The effective sample size of the Pareto-smoothed weights.
  std::int64_t samples = 0;
  bool reliable = false;
  /// Whether a lower bound stands in for an estimate that could not be trusted. It is not reliable.
  bool lower_bound = false;
  Method method = Method::importance;
};

struct FitOptions {
  /// If unset: full rank up to 200 unknowns, and mean field beyond.
  std::optional<Family> family{};
  std::uint64_t seed = 0;
  /// If unset, a regression starts from its Laplace approximation, and a user's model from a narrow
  /// q.
  std::optional<Approximation> start{};
  /// If unset, 2000 for L-BFGS, 20,000 for Adam, and 500 rounds for a network.
  std::optional<int> max_iterations{};
  /// The group size of the reported importance-weighted bound.
  std::int64_t k = 64;
  /// Drawing goes on until the ELBO and the log evidence have this standard error, in nats,
  double target_error = 0.003;
  /// or until each has had this many draws (1024 to 2^24). If unset, it follows the model's cost.
  std::optional<std::int64_t> max_samples{};
  int family_size = 0;  ///< See Family.
  Bound bound{};        ///< What to maximise; CUBO is minimised.
  Optimiser optimiser = Optimiser::automatic;
  std::int64_t batch_rows = 0;     ///< If not 0, each stochastic step sees this many random rows.
  std::optional<Table> predict{};  ///< New rows, for the "predictions" of a gp or an mlp.
  double coverage = 0.95;          ///< Of the intervals in a fit's summary and tables.
  TrainingOptions training{};
  /// If unset, methods are tried in turn until one earns its verdict.
  std::optional<Evidence::Method> method{};
  /// A fit that reaches either of these ends with what it has, and says so.
  std::optional<double> max_seconds{};
  std::optional<std::int64_t> max_evaluations{};  ///< Of the log density.
  bool loo = false;  ///< Whether to find how well each row is predicted by the others.
  /// For `compare`: how many times wider and narrower the priors are that it also tries. 1 tries
  /// none.
  double prior_factor = 4;
};

/// The posterior mean and standard deviation of one of Model::reported(), corrected by importance
/// weights.
struct Marginal {
  std::string name;
  double mean = 0;
  double sd = 0;
};

/// The same in the predictors' own units, with a central interval of Fit::coverage.
struct ParameterSummary {
  std::string name;
  double mean = 0;
  double sd = 0;
  double low = 0;
  double median = 0;
  double high = 0;
};

/// The sum over rows of log p(y_i | the other rows). The fit's table "loo" has each row's part.
struct LeaveOneOut {
  double value = 0;
  double standard_error = 0;     ///< From the scatter of the rows, as if others had been observed.
  double monte_carlo_error = 0;  ///< From the draws.
  double effective_parameters = 0;
  std::int64_t refits = 0;
  bool reliable = false;
  /// The rows that move the posterior too far for weights to undo, numbered from 1, worst first.
  std::vector<std::int64_t> influential{};
};

enum class Stop {
  converged,        ///< More draws, or a lower rate, no longer gain.
  iteration_limit,  ///< FitOptions::max_iterations was reached.
  sample_limit,     ///< The optimum still moved with the most draws that a step may use.
  stalled,          ///< No step improved the objective, though its gradient is not small.
  diverged,         ///< A network kept diverging, and has the best weights from before that.
};

/// A reason for doubt. Programs should read its code, because its wording may change.
struct Finding {
  std::string code;     ///< Such as "uneven_weights". docs/diagnostics.md lists them.
  std::string message;  ///< What was seen, and what to try.
};

struct NamedTable {
  std::string name;
  Table table;
  /// If the rows are steps in time, the column of the fitted path. Those before it are the data's.
  std::string series{};
};

struct Fit {
  ModelInfo model;
  /// Over `model.parameters`. It has no dimensions if there are none, as when q is conjugate.
  Approximation q;
  Stop stop = Stop::converged;
  int iterations = 0;
  /// The objective on fixed draws: at the start, then after each L-BFGS step or round of Adam.
  std::vector<double> trace{};
  /// These two are for q, from fresh draws, and have no gradient.
  Estimate elbo{};
  Estimate iw_bound{};
  std::int64_t k = 0;
  Evidence log_evidence{};
  std::vector<Marginal> posterior{};
  /// The messages of the `findings`. The model's own warnings are in `model.warnings`.
  std::vector<std::string> warnings{};
  /// What was optimised, and its value from fresh draws.
  Bound bound{};
  Estimate objective{};
  /// The best values of `model.tuned`. Every figure here is for Model::with_tuned of them.
  std::vector<double> tuned{};

  /// A latent-variable model's further results; docs/latent-models.md lists them. These are other
  /// lower bounds on the log evidence, to set beside the ELBO,
  std::vector<Figure> bounds{};
  /// figures that are not, such as a perplexity,
  std::vector<Figure> figures{};
  /// and tables, the first of which has a row for each of the data's rows, groups or documents.
  std::vector<NamedTable> tables{};
  std::vector<std::string> notes{};  ///< How to read the results, as sentences.
  /// For the library's own use: what `score` needs of a vae.
  std::shared_ptr<const detail::Autoencoder> network{};
  Placement placement{};
  /// Every reason for doubt. An ELBO or an evidence that is not reliable always has one.
  std::vector<Finding> findings{};
  /// Empty for a fit that was saved in version 1 of the format.
  std::vector<ParameterSummary> summary{};
  double coverage = 0.95;
  /// How many independent draws those behind the intervals are worth, and whether to trust them.
  double draws_ess = 0;
  bool draws_reliable = false;
  std::optional<LeaveOneOut> loo{};
  /// For the library's own use: those draws, and what `predict` needs besides.
  std::shared_ptr<const detail::WeightedSample> sample{};
  std::shared_ptr<const detail::Predictive> predictive{};

  [[nodiscard]] bool converged() const { return stop == Stop::converged; }
  /// Throws an InputError that lists the tables, if none has this name.
  [[nodiscard]] CUELBO_API const Table& table(std::string_view name) const;
};

/// Optimises q, then estimates the evidence. Models may have up to 2048 unknowns, besides
/// those that they keep for each row or group.
CUELBO_API Fit fit(Context& context, const Model& model, const FitOptions& options = {});

/// Writes a versioned JSON file. A failed save leaves any file already there as it was.
CUELBO_API void save_fit(const Fit& fit, const std::filesystem::path& path);
CUELBO_API Fit load_fit(const std::filesystem::path& path);

/// The fit as one JSON object, with the keys that `cuelbo fit --json` prints.
CUELBO_API std::string to_json(const Fit& fit);

}  // namespace cuelbo
