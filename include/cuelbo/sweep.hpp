// Fitting and ranking many models at once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cuelbo/compare.hpp"
#include "cuelbo/fit.hpp"
#include "cuelbo/sharing.hpp"

namespace cuelbo {

/// How likely each subset of terms is beforehand. Forced terms do not count.
struct ModelPrior {
  enum class Kind { uniform, bernoulli, beta_binomial };

  Kind kind = Kind::uniform;
  double a = 0;
  double b = 0;

  /// Each term is in with this probability,
  static ModelPrior bernoulli(double probability) { return {Kind::bernoulli, probability}; }
  /// or with one that is Beta(a, b).
  static ModelPrior beta_binomial(double a = 1, double b = 1) {
    return {Kind::beta_binomial, a, b};
  }
};

/// Subsets of a formula's terms, of which there may be 256. A factor enters whole, and an
/// interaction only with all the formula's terms that it contains.
struct Subsets {
  std::string call;
  std::vector<std::string> force{};  ///< Terms that every model has, such as "age" or "a:b".
  bool force_all = false;            ///< So that only the grid varies.
  std::optional<int> max_terms{};    ///< Forced ones included.
  /// A grid: every subset is tried with each of these in place of the call's own.
  std::vector<Likelihood> likelihoods{};
  std::vector<double> prior_scales{};
  ModelPrior model_prior{};
  /// If not 0, at most this many models are scored, best first. Otherwise all are, up to 2^22.
  std::int64_t search = 0;
};

/// One model, fitted to each of several responses or to each group of rows. Give one of the two.
struct Repeats {
  std::string call;
  std::vector<std::string> responses{};  ///< Columns, each in place of the call's response.
  std::string by{};                      ///< A column whose values name the groups.
};

/// A model for each of many data sets or settings. Each is built when it is needed and then
/// dropped, so memory does not grow with their graphs.
struct ModelSeries {
  std::size_t count = 0;
  /// It must give the same model each time for an index. It may be called from any thread, but one
  /// call at a time. If it throws, that model fails.
  std::function<Model(std::size_t index)> build{};
  std::vector<std::string> names{};  ///< For SweptModel::group. If empty, the indices are used.
};

struct SweepOptions {
  std::uint64_t seed = 0;
  /// How many models to report. If unset: 10 of a ranking, or all that are of different
  /// observations.
  std::optional<std::int64_t> top{};
  /// The standard error to aim for in models that are reported or probable. The rest aim for
  /// 0.0125.
  double target_error = 0.003;
  ModelOptions model{};
  /// If given, every model's row is written here.
  std::filesystem::path csv{};
  /// If given, work is saved here as it goes and when it stops, and is resumed from here.
  std::filesystem::path checkpoint{};
  double checkpoint_seconds = 5;
  Sharing sharing{};  ///< In a cluster, only rank 0 touches the files.
};

enum class ModelStatus { ok, unreliable, failed };

struct SweptModel {
  std::string call;
  std::string group{};  ///< Under Repeats::by, or in a ModelSeries.
  std::vector<std::string> terms{};
  std::int64_t rank = 0;  ///< From 1. Without a ranking, its place in the order given.
  ModelStatus status = ModelStatus::ok;
  std::string failure{};  ///< Why it failed. Its figures are then minus infinity.
  /// One from a closed form or by quadrature has no samples.
  Evidence log_evidence{};
  double elbo = 0;
  double elbo_error = 0;
  /// As in ComparedModel, under the model prior. It and its error are NaN where there is none.
  double probability = 0;
  double probability_error = 0;
  /// Whether the next rank is within two errors of the difference.
  bool too_close_to_next = false;
  std::vector<Marginal> posterior{};  ///< For the first 1024 of a ranking, and for all without one.
  EvidenceKind evidence_kind = EvidenceKind::evidence;
  /// For a subset among Sweep::models, its call with "..." in place of its terms.
  std::string outline{};
};

struct Inclusion {
  std::string term;
  double probability = 0;
  double standard_error = 0;
};

/// A coefficient's posterior over all the models, in which it is 0 where it is absent.
struct AveragedCoefficient {
  std::string name;
  double mean = 0;
  double sd = 0;
  double standard_error = 0;  ///< Of the mean.
};

/// What a search saw. Shares are of the probability of the models that it scored.
struct SearchCoverage {
  double possible = 0;    ///< At most this many models exist.
  double explored = 0;    ///< The share in models all of whose neighbours were scored.
  double found_late = 0;  ///< The share in the last quarter that were scored.
};

struct Sweep {
  /// Whether the models are of the same observations. If not, they have no probabilities.
  bool ranked = true;
  bool bayes_factors = false;  ///< As Observations::bayes_factor.
  /// Whether no model failed, all that are ranked have a true evidence, unreliable ones hold under
  /// 1% of the probability, and any search had stopped finding probable models.
  bool reliable = false;
  std::int64_t evaluated = 0;
  std::int64_t failed = 0;
  std::int64_t unreliable = 0;
  std::int64_t resumed = 0;            ///< Models whose first score came from the checkpoint.
  std::vector<SweptModel> models{};    ///< The most probable first.
  std::vector<SweptModel> troubled{};  ///< The first 100 unreliable ones, and the first 100 failed.
  std::vector<Inclusion> inclusion{};
  std::vector<AveragedCoefficient> coefficients{};
  std::optional<SearchCoverage> search{};  ///< Unset if every model was scored.
  std::vector<std::string> warnings{};
  Placement placement{};
  /// The warnings, each with its code, but for those that are ModelInfo::warnings.
  std::vector<Finding> findings{};
};

/// In each of these, a model that fails is counted and named, and the sweep goes on.
CUELBO_API Sweep sweep_subsets(Context& context, const Table& table, const Subsets& subsets,
                               const SweepOptions& options = {});
CUELBO_API Sweep sweep_repeats(Context& context, const Table& table, const Repeats& repeats,
                               const SweepOptions& options = {});
CUELBO_API Sweep sweep_calls(Context& context, const Table& table,
                             const std::vector<std::string>& calls,
                             const SweepOptions& options = {});
CUELBO_API Sweep sweep(Context& context, const std::vector<Model>& models,
                       const SweepOptions& options = {});
CUELBO_API Sweep sweep_each(Context& context, const ModelSeries& series,
                            const SweepOptions& options = {});

/// A text file's lines, without blank ones or comments, which start at '#'.
CUELBO_API std::vector<std::string> read_calls(const std::filesystem::path& path);

}  // namespace cuelbo
