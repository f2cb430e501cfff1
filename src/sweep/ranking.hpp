#pragma once

#include "sweep/scored_models.hpp"

namespace cuelbo::detail {

/// A finished sweep's order and probabilities, with their errors by the delta method.
class Ranking {
 public:
  Ranking(ScoredModels& scored, std::vector<std::int32_t> order);

  [[nodiscard]] Index count() const { return size_of(order_); }
  [[nodiscard]] bool ranked() const { return ranked_; }
  [[nodiscard]] Index model_at(Index rank) const { return order_[to_size(rank)]; }
  /// How many models have a true evidence.
  [[nodiscard]] std::size_t with_evidence() const { return with_evidence_; }
  [[nodiscard]] bool has_probabilities() const { return has_probabilities_; }
  /// It is 0 for a model that has none.
  [[nodiscard]] double probability(Index model) const { return probabilities_[to_size(model)]; }

  /// Ranks count from 0 here.
  [[nodiscard]] SweptModel row(Index rank, bool with_posterior) const;
  [[nodiscard]] std::vector<Inclusion> inclusion() const;
  /// Empty if the models' coefficients do not mean the same. Every process must call it.
  [[nodiscard]] std::vector<AveragedCoefficient> coefficients() const;

 private:
  /// The square of the error that a model's evidence gives its probability, at a fixed total.
  [[nodiscard]] double noise(Index model) const;
  [[nodiscard]] std::vector<Marginal> posterior(Index model) const;

  ScoredModels& scored_;
  std::vector<std::int32_t> order_;
  bool ranked_;
  std::size_t with_evidence_ = 0;
  bool has_probabilities_ = false;
  std::vector<double> probabilities_;
  double all_noise_ = 0;
};

}  // namespace cuelbo::detail
