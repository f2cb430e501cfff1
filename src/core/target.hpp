#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/linear_algebra.hpp"
#include "core/options.hpp"
#include "cuelbo/fit.hpp"
#include "formula/prior.hpp"
#include "runtime/chunk.hpp"
#include "runtime/workload.hpp"

namespace cuelbo::detail {

/// What an estimate asks of a model. It asks only what the model's Abilities allow.
struct Evaluation {
  std::span<const double> centre;  ///< That draws deviate from.
  Index capacity = 0;              ///< The most draws in a chunk.
  bool gradient = false;
  double likelihood_weight = 1;
  std::span<const Index> rows{};  ///< If given, these stand in for all the rows.
  /// If given, each row's linear predictor takes noise of its own from `local_noise`, as under the
  /// normal with this square root of its covariance, row after row.
  std::span<const double> local_scale{};
  kernels::NoiseSource local_noise{};
  std::span<const double> tuned{};
};

/// A gradient in a normal q's location and in its scale matrix, row after row.
struct DenseGradient {
  std::vector<double> location;
  std::vector<double> scale;
};

/// A model's data on a back end.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual void prepare(Workspace& workspace, const Evaluation& evaluation) = 0;
  /// With local noise: the part of the gradient that the chunks did not carry, summed over draws.
  [[nodiscard]] virtual DenseGradient local_gradient() const { return {}; }
  /// Adds log p(x, z) to the log weights, and sets the gradient if the chunk has one.
  virtual void evaluate(const Chunk& chunk) = 0;
};

/// A normal distribution near a posterior.
struct Guess {
  std::vector<double> mean;
  std::vector<double> cholesky;  ///< Of the covariance, row after row. A cold guess has none.
  bool informed = true;          ///< Whether its scales say anything of the posterior's.

  /// Narrow, because the mode of a density that is not log-concave can be a trap.
  static constexpr double kColdSd = 0.1;
  static Guess cold(std::vector<double> mean) {
    return {.mean = std::move(mean), .cholesky = {}, .informed = false};
  }
};

struct Abilities {
  bool gradient = true;
  bool likelihood = false;  ///< Whether it is a prior times a likelihood.
  Index rows = 0;           ///< That minibatches can choose from.
  bool local_noise = false;
  /// Whether it has one mode, being concave in a regression's coefficients given its extras.
  bool log_concave = false;
  /// Whether only a conflict between a stated prior and the data could give it another.
  bool concave_unless_strained = false;
  /// Whether the likelihood levels off as the last unknown grows, as negbin's does in phi.
  bool has_shelf = false;
  /// Whether a user wrote it. It may then be NaN by mistake, or minus infinity on purpose.
  bool by_user = false;
  bool normalised = true;              ///< False if its prior is known not to integrate to 1.
  std::optional<Memory> calls_back{};  ///< For a callback, the memory that it works on.
  bool shares_calls = false;           ///< Whether its callback also serves other data sets.
};

/// The prior of one unknown, under the name of its term or parameter.
struct NamedDensity {
  std::string name;
  kernels::PriorDensity density;
  Interval support{};
  bool has_width = true;  ///< Whether the check of sensitivity can widen it.
};

class Density;
class Pointwise;

/// A model, as a description: it fits nothing. Beside what every model has, it offers whichever
/// small interfaces it can, and a Fitter asks for the one that it needs.
class Target {
 public:
  explicit Target(ModelInfo info) : info_(std::move(info)) {}
  virtual ~Target() = default;

  [[nodiscard]] const ModelInfo& info() const { return info_; }
  [[nodiscard]] Index dim() const { return size_of(info_.parameters); }

  /// The log joint density of its unknowns, if it has one that stands alone.
  [[nodiscard]] virtual const Density* density() const { return nullptr; }
  /// Any other interface that it implements.
  template <class Offer>
  [[nodiscard]] const Offer* offers() const {
    return dynamic_cast<const Offer*>(this);
  }

  [[nodiscard]] virtual Abilities abilities() const { return {}; }
  /// The options of a fit that it reads, beyond those of its fitter.
  [[nodiscard]] virtual std::vector<OptionGroup> options() const { return {}; }
  /// What a back end does in a whole fit. By default, that is its density's usual draws.
  [[nodiscard]] virtual Workload fit_workload(const FitOptions& options) const;
  [[nodiscard]] virtual std::vector<double> initial_tuned() const { return {}; }
  /// If its unknowns are the indicators of categorical choices, how many outcomes each has.
  [[nodiscard]] virtual std::vector<Index> outcomes() const { return {}; }

  /// Whether reports hold anything but the unknowns, with the positive ones exponentiated. If so,
  /// the next two are overridden. They are as in Model.
  [[nodiscard]] virtual bool derives() const { return false; }
  [[nodiscard]] virtual std::vector<std::string> reported() const;
  [[nodiscard]] virtual std::vector<double> constrain(std::span<const double> draws,
                                                      std::span<const double> tuned) const;

  /// The same model from a summary of its data, if that is quicker to evaluate.
  [[nodiscard]] virtual std::optional<Model> condensed(Backend& /*backend*/) const { return {}; }

  /// Its likelihood a row at a time, if it has that.
  [[nodiscard]] virtual const Pointwise* pointwise() const { return nullptr; }
  /// What a fit with these draws needs to predict, unless its LatentQ says that or it cannot.
  [[nodiscard]] virtual std::shared_ptr<const Predictive> predictive(
      const WeightedSample& /*sample*/) const {
    return nullptr;
  }
  /// The independent priors of its first unknowns, if they can be changed,
  [[nodiscard]] virtual std::vector<NamedDensity> priors() const { return {}; }
  /// what those are priors of, at these draws of the unknowns,
  [[nodiscard]] virtual Matrix prior_coordinates(Matrix unknowns) const { return unknowns; }
  /// and the model with others of the same forms in their place.
  [[nodiscard]] virtual std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> /*priors*/) const {
    return {};
  }

  /// The priors that the user gave.
  [[nodiscard]] virtual std::vector<StatedPrior> stated_priors() const { return {}; }
  /// Roughly where the data alone put the values that have those priors, if that needs no fit.
  [[nodiscard]] virtual std::vector<Marginal> data_estimates(Backend& /*backend*/) const {
    return {};
  }
  /// If it does need one: the same model, with priors that say little.
  [[nodiscard]] virtual std::optional<Model> under_vague_priors() const { return {}; }

 private:
  ModelInfo info_;
};

/// A target whose log joint density a back end can evaluate.
class Density : public Target {
 public:
  using Target::Target;

  [[nodiscard]] const Density* density() const final { return this; }

  /// The density must outlive the evaluator.
  [[nodiscard]] virtual std::unique_ptr<Evaluator> bind(Backend& backend) const = 0;
  /// Where a fit starts.
  [[nodiscard]] virtual Guess guess(Backend& /*backend*/) const {
    return Guess::cold(std::vector<double>(to_size(dim())));
  }
  /// Roughly the multiply-adds in one evaluation, from which fits budget their draws.
  [[nodiscard]] virtual double cost() const = 0;
  /// What a back end does for one draw. By default, one GPU thread does it all.
  [[nodiscard]] virtual Workload draw_workload() const;
};

/// Refuses a model that has none.
const Density& density_of(const Model& model);

/// As Density::cost, for a regression.
constexpr double regression_cost(Index rows, Index features) {
  constexpr Index kTermCost = 25;
  return static_cast<double>(rows * (features + kTermCost));
}

/// Refuses points that are not finite, or not whole draws of `dim` numbers.
void require_points(std::span<const double> points, std::size_t dim);

/// For a target with no data, whose unknowns are z1, z2, ...
ModelInfo describe_synthetic(std::string_view name, std::size_t dim);

/// Independent normal densities, expanded about a centre in double. An infinite sd adds nothing.
kernels::NormalDensity expand_normal(Workspace& workspace, std::span<const double> mean,
                                     std::span<const double> sd, std::span<const double> centre);

/// Runs an expansion from `expand_normal` on a chunk.
void add_normal(Backend& backend, kernels::NormalDensity stage, const Chunk& chunk);

}  // namespace cuelbo::detail
