#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo {

namespace detail {
class Distribution;
}

/// Every continuous family is z = location + S u, for a scale matrix S and a base distribution of
/// u. Parameters are the location, then S's, then the base's; docs/estimators.md has the formulas.
/// Some families have a `size`, for which 0 takes the default.
enum class Family {
  /// Independent normals. S has the logs of the standard deviations.
  mean_field,
  /// A normal. S is lower triangular: the logs of its diagonal, then the rest, row after row.
  full_rank,
  /// As mean_field, but each standard deviation is the softplus of its parameter.
  softplus,
  /// As full_rank, but S is symmetric.
  symmetric,
  /// A normal whose covariance is diagonal plus rank `size` (2).
  low_rank,
  /// A multivariate t with `size` degrees of freedom (10).
  student,
  /// `size` normals (2), each with its own weight, mean and scales in u.
  mixture,
  /// `size` autoregressive layers (2), which skew, bend and stretch u.
  flow,
  /// Independent unknowns that are 0 or 1. The parameters are their log odds.
  bernoulli,
  /// Independent choices, each a run of unknowns of which one is 1 and the rest are 0. The
  /// parameters are the log probabilities, up to a constant for each choice.
  categorical,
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

  /// The probability that each unknown is 1.
  static Approximation bernoulli(std::span<const double> probabilities);
  /// The probabilities of each choice's outcomes, which must be positive and add up to 1.
  static Approximation categorical(const std::vector<std::vector<double>>& probabilities);

  /// The member of another continuous family that is nearest to this one's location and scale. It
  /// is the same distribution where both are normal and the new family can express it.
  [[nodiscard]] Approximation convert(Family family, int size = 0) const;

  explicit Approximation(std::shared_ptr<const detail::Distribution> distribution);

  [[nodiscard]] Family family() const;
  [[nodiscard]] std::size_t dim() const;
  [[nodiscard]] int size() const;  ///< 0 for a family that has none.
  /// How many outcomes each of a categorical's choices has. Empty for other families.
  [[nodiscard]] std::vector<std::size_t> outcomes() const;
  /// A flow's have no closed form, and are refused.
  [[nodiscard]] std::vector<double> mean() const;
  [[nodiscard]] std::vector<double> sd() const;

  /// `count` draws, one after another, made on the host. Model::constrain maps them to a model's
  /// scale.
  [[nodiscard]] std::vector<double> draw(std::size_t count, std::uint64_t seed = 0) const;
  /// log q at each of these points, one after another.
  [[nodiscard]] std::vector<double> log_density(std::span<const double> points) const;

  /// The unconstrained parameters, in the order that gradients use.
  [[nodiscard]] const std::vector<double>& parameters() const;
  [[nodiscard]] Approximation with_parameters(std::vector<double> parameters) const;

  /// For the library's own use.
  [[nodiscard]] const detail::Distribution& distribution() const { return *distribution_; }

 private:
  std::shared_ptr<const detail::Distribution> distribution_;
};

}  // namespace cuelbo
