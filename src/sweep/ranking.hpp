#pragma once

#include "sweep/census.hpp"
#include "sweep/order.hpp"

namespace cuelbo::detail {

/// A finished sweep's order and probabilities, with their errors by the delta method. Every process
/// must make one, and call `probability_where` together.
class Ranking {
 public:
  Ranking(const ScoredModels& scored, Order order);

  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] const Census& census() const { return census_; }
  [[nodiscard]] bool has_probabilities() const { return has_probabilities_; }
  [[nodiscard]] const std::vector<Inclusion>& inclusion() const { return inclusion_; }

  /// It is 0 for a model that has none.
  [[nodiscard]] double probability(const ScoredModel& model) const;
  [[nodiscard]] double probability_where(const std::function<bool(const ScoredModel&)>& test) const;
  /// The square of the error that a model's evidence gives its probability, at a fixed total.
  [[nodiscard]] static double noise(double probability, const Score& score);
  /// The standard error of the probability of some models, whose noises sum to `noise`.
  [[nodiscard]] double error(double probability, double noise) const;

 private:
  void sum_noise_and_inclusion();

  const ScoredModels& scored_;
  Order order_;
  Census census_;
  bool has_probabilities_ = false;
  double best_ = 0;   ///< The greatest log posterior of a true evidence.
  double total_ = 1;  ///< Of the posteriors, relative to that one.
  double all_noise_ = 0;
  std::vector<Inclusion> inclusion_;
};

}  // namespace cuelbo::detail
