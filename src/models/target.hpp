#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/chunk.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// What an estimate asks of a model. The members after `gradient` are for models with a likelihood.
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
  std::vector<double> cholesky;  ///< Of the covariance, row after row.
};

/// A log joint density.
class Target {
 public:
  explicit Target(ModelInfo info) : info_(std::move(info)) {}
  virtual ~Target() = default;

  [[nodiscard]] const ModelInfo& info() const { return info_; }
  [[nodiscard]] Index dim() const { return size_of(info_.parameters); }

  /// The target must outlive the evaluator.
  [[nodiscard]] virtual std::unique_ptr<Evaluator> bind(Backend& backend) const = 0;
  /// Whether it is a prior times a likelihood over rows.
  [[nodiscard]] virtual bool has_likelihood() const { return false; }
  /// Where a fit starts.
  [[nodiscard]] virtual Guess guess() const = 0;
  /// Roughly the multiply-adds in one evaluation, from which fits budget their draws.
  [[nodiscard]] virtual double cost() const = 0;

 private:
  ModelInfo info_;
};

/// For a target with no data, whose unknowns are z1, z2, ...
ModelInfo describe_synthetic(std::string_view name, std::size_t dim);

/// Independent normal densities, expanded about a centre in double.
kernels::NormalDensity expand_normal(Workspace& workspace, std::span<const double> mean,
                                     std::span<const double> sd, std::span<const double> centre);

/// Runs an expansion from `expand_normal` on a chunk.
void add_normal(Backend& backend, kernels::NormalDensity stage, const Chunk& chunk);

}  // namespace cuelbo::detail
