#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/chunk.hpp"
#include "cuelbo/approximation.hpp"

namespace cuelbo::detail {

/// A distribution set up on a back end for one estimate.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// Turns the chunk's noise into deviations, and sets its log weights to -log q.
  virtual void transform(const Chunk& chunk) = 0;
  /// Carries the chunk's gradient, already weighted, back to the parameters.
  virtual void accumulate(const Chunk& chunk) = 0;
  /// The gradient, averaged over groups.
  [[nodiscard]] virtual std::vector<double> gradient(Index groups) const = 0;
};

/// One member of a family of approximations. Its parameters start with the centre that draws
/// deviate from.
class Distribution {
 public:
  Distribution(Family family, Index dim, std::vector<double> parameters)
      : family_(family), dim_(dim), parameters_(std::move(parameters)) {}
  virtual ~Distribution() = default;

  [[nodiscard]] Family family() const { return family_; }
  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] const std::vector<double>& parameters() const { return parameters_; }
  [[nodiscard]] std::span<const double> centre() const {
    return std::span(parameters_).first(to_size(dim_));
  }

  [[nodiscard]] virtual std::vector<double> sd() const = 0;
  /// How many standard normals one draw takes.
  [[nodiscard]] virtual Index noise_rows() const { return dim_; }
  /// `capacity` is the most draws in a chunk.
  [[nodiscard]] virtual std::unique_ptr<Sampler> bind(Workspace& workspace, Index capacity,
                                                      bool gradient) const = 0;

 private:
  Family family_;
  Index dim_;
  std::vector<double> parameters_;
};

/// Checks the parameters' number and values.
Approximation make_approximation(Family family, Index dim, std::vector<double> parameters);

}  // namespace cuelbo::detail
