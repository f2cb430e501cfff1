#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo {

namespace detail {
class Distribution;
}

enum class Family {
  /// Independent normals. Parameters: the means, then the logs of the standard deviations.
  mean_field,
  /// A normal with covariance L L^T. Parameters: the means, the logs of L's diagonal, then the
  /// entries below the diagonal, row after row.
  full_rank,
};

/// An immutable distribution q over a model's unknowns, with positive ones on the log scale.
class CUELBO_API Approximation {
 public:
  /// Standard normals.
  static Approximation mean_field(std::size_t dim);
  static Approximation full_rank(std::size_t dim);

  static Approximation mean_field(std::span<const double> mean, std::span<const double> sd);
  /// `cholesky` is L, dim x dim, row after row, with zeros above a positive diagonal.
  static Approximation full_rank(std::span<const double> mean, std::span<const double> cholesky);

  explicit Approximation(std::shared_ptr<const detail::Distribution> distribution);

  [[nodiscard]] Family family() const;
  [[nodiscard]] std::size_t dim() const;
  [[nodiscard]] std::vector<double> mean() const;
  [[nodiscard]] std::vector<double> sd() const;

  /// The unconstrained parameters, in the order that gradients use.
  [[nodiscard]] const std::vector<double>& parameters() const;
  [[nodiscard]] Approximation with_parameters(std::vector<double> parameters) const;

  /// For the library's own use.
  [[nodiscard]] const detail::Distribution& distribution() const { return *distribution_; }

 private:
  std::shared_ptr<const detail::Distribution> distribution_;
};

}  // namespace cuelbo
