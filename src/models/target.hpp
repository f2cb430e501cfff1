#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/chunk.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// A model's data on a back end.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  /// Gets ready for chunks of up to `capacity` draws that deviate from `centre`.
  virtual void prepare(Workspace& workspace, std::span<const double> centre, Index capacity,
                       bool gradient) = 0;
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
  /// Where a fit starts.
  [[nodiscard]] virtual Guess guess() const = 0;
  /// Roughly the multiply-adds in one evaluation, from which fits budget their draws.
  [[nodiscard]] virtual double cost() const = 0;

 private:
  ModelInfo info_;
};

/// Independent normal densities, expanded about a centre in double.
kernels::NormalDensity expand_normal(Workspace& workspace, std::span<const double> mean,
                                     std::span<const double> sd, std::span<const double> centre);

/// Runs an expansion from `expand_normal` on a chunk.
void add_normal(Backend& backend, kernels::NormalDensity stage, const Chunk& chunk);

}  // namespace cuelbo::detail
